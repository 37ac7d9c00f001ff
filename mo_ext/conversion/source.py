"""A model that has been read, with the options for converting it."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from mo_ext import front
from mo_ext.errors import UsageError
from mo_ext.plugins.loading import registry_for
from mo_ext.plugins.registry import Registry

from .options import Options


class Source(NamedTuple):
    file: front.ModelFile
    options: Options
    scratch: object = None
    """Keeps the temporary folder of an exported model for as long as it may be read."""

    @property
    def name(self) -> str:
        return self.options.model_name or self.file.name

    @property
    def registry(self) -> Registry:
        return registry_for(self.options.extensions, self.file.files)

    @property
    def protected(self) -> list[Path]:
        """The files that no output may replace."""
        return [*self.file.files, *filter(None, [self.options.verify_inputs])]


def read_source(model: Any, options: Options) -> Source:
    """`model` is a path, a GraphDef, a Keras model or a `tf.function`."""
    if isinstance(model, str | os.PathLike):
        path = Path(model).expanduser()
        if front.is_keras_file(path):
            return _exported(path, path.stem, [path], options)
        return Source(_read_path(path, options), options)
    if type(model).__name__ != "GraphDef":
        return _exported(model, "model", [], options)
    if options.input_checkpoint or options.saved_model_tags:
        raise UsageError("A GraphDef in memory takes no checkpoint and no tags.")
    file = front.read_graph_def(model.SerializeToString(), allowed=options.allow_path)
    return Source(file, options)


def _read_path(path: Path, options: Options) -> front.ModelFile:
    return front.read_model(
        path,
        tags=options.saved_model_tags,
        checkpoint=options.input_checkpoint,
        allowed=options.allow_path,
    )


def _exported(model: Any, name: str, files: list[Path], options: Options) -> Source:
    import shutil
    import tempfile
    import weakref

    from .live_models import export_saved_model

    scratch = Path(tempfile.mkdtemp(prefix="mo-convert-"))
    keeper = _Keeper()
    weakref.finalize(keeper, shutil.rmtree, scratch, ignore_errors=True)
    file = _read_path(export_saved_model(model, scratch), options)
    return Source(file._replace(name=name, files=[*file.files, *files]), options, keeper)


class _Keeper:
    """An object whose end removes a folder."""
