"""What Predict, Classify and Regress do with one version of a model, however they arrive."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import messages
from .settings import Settings
from .signatures import CLASSIFY, DEFAULT_SIGNATURE, REGRESS, Loaded, Signature
from .status import RequestError
from .tensors import Arrays, read_tensors, write_tensor

# A `Regression` in a list: the list's tag, a length of five, the value's tag, and the value.
_REGRESSION = np.dtype([("header", "S3"), ("value", "<f4")])
_REGRESSION_HEADER = b"\x0a\x05\x0d"


@dataclass(frozen=True)
class Version:
    """A loaded version. Requests hold on to it, and it is freed when the last one ends."""

    model: str
    number: int
    signatures: Loaded
    settings: Settings

    @property
    def served(self) -> dict[str, Signature]:
        return {key: x for key, x in self.signatures.items() if isinstance(x, Signature)}

    def signature(self, name: str) -> Signature:
        name = name or DEFAULT_SIGNATURE
        found = self.signatures.get(name)
        if isinstance(found, Signature):
            return found
        if found:
            raise RequestError(
                f"the signature {name!r} could not be converted; see the server's log"
            )
        raise RequestError(f"the model has no signature {name!r}; it has {sorted(self.served)}")

    def spec(self, signature_name: str) -> dict[str, object]:
        """The `ModelSpec` of a response."""
        name = signature_name or DEFAULT_SIGNATURE
        return {"name": self.model, "version": {"value": self.number}, "signature_name": name}

    def predict(self, request: Any) -> Any:
        name = request.model_spec.signature_name
        signature, settings = self.signature(name), self.settings
        results = signature(
            read_tensors(request.inputs, signature.types, settings.max_request_bytes)
        )
        response = messages.PredictResponse(model_spec=self.spec(name))
        for key in request.output_filter or results:
            if key not in results or key in response.outputs:
                raise RequestError(
                    f"output_filter cannot name {key!r}; it takes each of {sorted(results)} once"
                )
            as_content = settings.enable_serialization_as_tensor_content
            write_tensor(results[key], response.outputs[key], as_content)
        return response

    def classify(self, request: Any) -> Any:
        name = request.model_spec.signature_name
        labels, scores = self.classes(name, request.input)
        response = messages.ClassificationResponse(model_spec=self.spec(name))
        add_row = response.result.classifications.add
        for row in zip(labels.tolist(), scores.tolist()):
            add_class = add_row().classes.add
            for label, score in zip(*row):
                add_class(label=label, score=score)
        return response

    def regress(self, request: Any) -> Any:
        name = request.model_spec.signature_name
        values = self.regressions(name, request.input)
        wire = np.empty(len(values), _REGRESSION)
        wire["header"], wire["value"] = _REGRESSION_HEADER, values
        response = messages.RegressionResponse(model_spec=self.spec(name))
        response.result.MergeFromString(wire.tobytes())
        return response

    def multi_inference(self, request: Any) -> Any:
        response = messages.MultiInferenceResponse()
        names = {task.model_spec.signature_name or DEFAULT_SIGNATURE for task in request.tasks}
        models = {task.model_spec.name for task in request.tasks}
        if len(models) != 1 or len(names) != len(request.tasks):
            raise RequestError("the tasks must name one model, and each another signature")
        for task in request.tasks:
            single = messages.ExamplesRequest(model_spec=task.model_spec, input=request.input)
            add, spec = response.results.add, self.spec(task.model_spec.signature_name)
            if task.method_name == CLASSIFY:
                add(model_spec=spec, classification_result=self.classify(single).result)
            elif task.method_name == REGRESS:
                add(model_spec=spec, regression_result=self.regress(single).result)
            else:
                raise RequestError(f"a task's method_name must be {CLASSIFY} or {REGRESS}")
        return response

    def metadata(self) -> Any:
        definitions = {key: signature.definition for key, signature in self.served.items()}
        return messages.SignatureDefMap(signature_def=definitions)

    def classes(self, name: str, examples: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """The labels and the scores, each with a row for each example."""
        results, count = self._run_on_examples(name, examples, {"classes", "scores"})
        shape = next(iter(results.values())).shape
        labels = results.get("classes", np.full(shape, b"", object))
        scores = results.get("scores", np.zeros(shape, np.float32))
        if shape[:-1] != (count,) or labels.shape != scores.shape:
            raise RequestError(f"classes and scores must have one shape, [{count}, classes]")
        if labels.dtype != object or scores.dtype != np.float32:
            raise RequestError("classes must be strings, and scores float32")
        return labels, scores

    def regressions(self, name: str, examples: Any) -> NDArray[Any]:
        results, count = self._run_on_examples(name, examples, {"outputs"})
        values = results["outputs"]
        if values.shape not in ((count,), (count, 1)) or values.dtype != np.float32:
            raise RequestError(f"outputs must be float32, of shape [{count}] or [{count}, 1]")
        return values.ravel()

    def _run_on_examples(self, name: str, examples: Any, outputs: set[str]) -> tuple[Arrays, int]:
        signature = self.signature(name)
        takes_records = signature.types == {"inputs": messages.DATA_TYPES["DT_STRING"]}
        if not takes_records or not outputs.issuperset(signature.definition.outputs):
            raise RequestError(
                f"the signature {name or DEFAULT_SIGNATURE!r} does not suit this method, which "
                f"needs one from the strings 'inputs' to {' or '.join(map(repr, sorted(outputs)))}"
            )
        records = serialized_examples(examples, self.settings.max_request_bytes)
        return signature({"inputs": records}), len(records)


def serialized_examples(examples: Any, most_bytes: int) -> NDArray[Any]:
    """The records of an `Input` message, each with the shared context."""
    listed = getattr(examples, examples.WhichOneof("kind") or "example_list")
    records, context = listed.examples[:], listed.context
    if not records:
        raise RequestError("the request has no examples")
    if len(context) * len(records) > most_bytes:
        raise RequestError("the context, copied to each example, is past --max_request_bytes")
    # Messages that are joined end to end merge.
    return np.fromiter(map(context.__add__, records) if context else records, object, len(records))
