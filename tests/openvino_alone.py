"""Runs a conversion on OpenVINO with default settings and nothing of this package."""

import numpy as np
import openvino as ov

from mo_ext.testing import convert_function


class Alone:
    def __init__(self, function, options=None, **specs):
        self.tested = convert_function(function, options, **specs)
        self.compiled = ov.Core().compile_model(self.tested.converted.to_openvino(), "CPU")
        self._request = self.compiled.create_infer_request()
        self._types = {name: spec.dtype.as_numpy_dtype for name, spec in specs.items()}

    def run(self, **feeds):
        self._request.start_async({k: np.asarray(x, self._types[k]) for k, x in feeds.items()})
        self._request.wait()
        return [tensor.data.copy() for tensor in self._request.output_tensors]

    def assert_matches_tensorflow(self, tolerance=0, /, **feeds):
        """Each element is within `tolerance` of TensorFlow's, absolutely or relatively."""
        pairs = zip(self.run(**feeds), self.tested.run_tensorflow(**feeds), strict=True)
        for k, (got, want) in enumerate(pairs):
            assert got.dtype == want.dtype
            np.testing.assert_allclose(got, want, tolerance, tolerance, err_msg=f"output {k}")

    @property
    def bf16_layers(self):
        layers = self.compiled.get_runtime_model().get_ordered_ops()
        return [
            layer.friendly_name
            for layer in layers
            if "bf16" in layer.rt_info["outputPrecisions"].astype(str)
        ]
