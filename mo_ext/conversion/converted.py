"""A conversion as users hold it: to save, to verify, or to hand to OpenVINO."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mo_ext.serialize.saving import replacing, xml_path

from .options import parse_options
from .pipeline import Conversion, Progress, no_progress, serialize, write_files
from .source import read_source

if TYPE_CHECKING:
    from mo_ext.verification import Verification


def convert(model: Any, **options: Any) -> ConvertedModel:
    """Convert a model file or folder, a GraphDef, a Keras model or a `tf.function`.

    The options are the flags of `mo-convert`, such as `input="ids[1,20]"` or `output=["logits"]`.
    """
    source = read_source(model, parse_options(options))
    converted = ConvertedModel.from_source(source)
    if source.options.verifies:
        converted.verify()
    return converted


class ConvertedModel(Conversion):
    """An IR that is ready to be saved, and the record of how it was made."""

    verification: Verification | None = None

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        verify: bool = False,
        progress: Progress = no_progress,
    ) -> Path:
        """Write the `.xml` and its `.bin`, and return the former. A failure leaves any old pair."""
        xml = xml_path(path, self.name)
        with replacing(xml, self.source.protected) as draft:
            write_files(self.document, draft, progress)
            if verify:
                from mo_ext.verification import verify_ir

                self.verification = verify_ir(self, draft, progress)
        return xml

    def verify(self) -> Verification:
        """Compare the IR with TensorFlow. A mismatch raises a `VerificationError`."""
        from tempfile import TemporaryDirectory

        with TemporaryDirectory() as folder:
            self.save(Path(folder, "model.xml"), verify=True)
        assert self.verification
        return self.verification

    def to_openvino(self) -> Any:
        """The IR as an `openvino.Model`, without any file."""
        from mo_ext.runtime.openvino.engine import core_for

        if self.needs_load:
            raise self.needs_load
        weights = io.BytesIO()
        xml = serialize(self.document._replace(plan=None), weights.write)
        return core_for(xml).read_model(xml, weights.getvalue())
