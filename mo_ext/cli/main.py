"""The `mo-convert` command."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from mo_ext.conversion.options import (
    FLAGS,
    Flag,
    Options,
    as_path,
    one_of,
    parse_options,
    reports,
    switch,
)
from mo_ext.errors import ConversionError, InferenceError, UsageError, printable
from mo_ext.version import __version__

if TYPE_CHECKING:
    from pathlib import Path

    from mo_ext.conversion.converted import ConvertedModel
    from mo_ext.conversion.pipeline import Progress
    from mo_ext.conversion.source import Source

_LOG_LEVELS = ("CRITICAL", "ERROR", "WARN", "WARNING", "INFO", "DEBUG", "NOTSET")

# Flags of the command that are not options of the conversion. Those without help are hidden.
_FILE_FLAGS = {
    "output_model": Flag("PATH", "the .xml to write, or a folder for it", str),
    "output_dir": Flag("DIR", "the folder to write in (default: the current one)", str, ("-o",)),
    "input_model": Flag("MODEL", "", str, ("-m", "-w")),
    "saved_model_dir": Flag("DIR", "", str),
    "input_meta_graph": Flag("FILE", "", str),
}
_MESSAGE_FLAGS = {
    "silent": Flag("", "print errors only", switch),
    "verbose": Flag("", "print every input, each stage and rule, and tracebacks", switch),
    "progress": Flag("", "show progress even when not on a terminal", switch),
    "stream_output": Flag("", "", switch),
    "log_level": Flag("LEVEL", "", one_of(*_LOG_LEVELS)),
}
_FORMATS = {"shapes": ("table", "json"), "list_ops": ("table", "markdown")}
_VIEW_FLAGS = {
    "inspect": Flag("", "describe the model and what cannot be converted; write nothing", switch),
    "shapes": Flag(
        "[json]", "print every tensor's shape; write nothing", one_of(*_FORMATS["shapes"])
    ),
    "list_ops": Flag("[markdown]", "print the supported ops", one_of(*_FORMATS["list_ops"])),
    "report": Flag(
        "FILE", "write a .json or .html record of the conversion", reports, repeats=True
    ),
    "dump": Flag("DIR", "write the graph after each stage, as text and for Graphviz", as_path),
}
_MEANINGLESS_FLAGS = {
    "framework": Flag("tf", "", one_of("tf")),
    "input_model_is_text": Flag("", "", switch),
    "use_legacy_frontend": Flag("", "", switch),
    "use_new_frontend": Flag("", "", switch),
}
_COMMAND_FLAGS = _FILE_FLAGS | _VIEW_FLAGS | _MESSAGE_FLAGS | _MEANINGLESS_FLAGS
_ALL_FLAGS = _FILE_FLAGS | FLAGS | _COMMAND_FLAGS

_WRITE_A_RULE = "Write the replacement as a rule, and load it with --extensions."
_NOT_OFFERED = {
    "transform": "Apply OpenVINO's own passes to mo_ext.convert(...).to_openvino().",
    "transformations_config": _WRITE_A_RULE,
    "tensorflow_custom_operations_config_update": _WRITE_A_RULE,
    "tensorflow_object_detection_api_pipeline_config": "Convert the model as it is, without it.",
    "tensorflow_custom_layer_libraries": "Write the op's extractor, and load it with --extensions.",
    "extension": "Libraries for ovc do not load here. Load Python code with --extensions.",
    "tensorboard_logdir": "To see the graph, use --dump.",
}


def main() -> NoReturn:
    """Run the command as the whole of this process."""
    gc.disable()  # from the first import on: almost nothing becomes garbage
    # numpy would start a thread for each core, which takes longer than a small conversion.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"  # over the user's setting, and ~/.keras/keras.json
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = run(sys.argv[1:])
    if "tensorflow" in sys.modules:
        sys.exit(status)  # It removes its temporary files at exit.
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)  # Freeing a large graph op by op can take as long as building it.


def run(argv: Sequence[str]) -> int:
    """Do what the arguments say, and return the exit status."""
    verbose = False
    try:
        arguments = _parse_arguments(argv)
        verbose = arguments.verbose
        _convert(arguments)
    except KeyboardInterrupt:
        _complain("interrupted.")
        return 130
    except Exception as error:
        if verbose:
            import traceback

            print(printable(traceback.format_exc()), file=sys.stderr)
        _complain(_explain(error))
        return 2 if isinstance(error, UsageError) else 1
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, ConversionError | InferenceError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory."
    return (
        f"unexpected {type(error).__name__}: {str(error)[:400]}\n"
        "This is a fault in mo-convert. Run it again with --verbose to see where."
    )


def _complain(message: str) -> None:
    print(f"mo-convert: {printable(message)}", file=sys.stderr)


def _convert(arguments: argparse.Namespace) -> None:
    # These load numpy, which --help and wrong usage can do without.
    from mo_ext.conversion.converted import ConvertedModel
    from mo_ext.serialize.saving import xml_path

    from .summary import details, summary

    options = parse_options({name: getattr(arguments, name) for name in FLAGS})
    if arguments.inspect or arguments.shapes or arguments.list_ops:
        from mo_ext.reports.commands import model_listing, op_listing

        if arguments.list_ops:
            text = op_listing(arguments.list_ops, options)
        else:
            text = model_listing(arguments, _read(arguments.model, options))
        with suppress(BrokenPipeError):  # as from `head`, which has read enough
            _print(text)
        return
    if options.verifies and not arguments.verbose:
        _load_tensorflow_quietly()
    with _progress(arguments) as progress:
        progress("reading", 0)
        model = ConvertedModel.from_source(_read(arguments.model, options), progress)
        target = os.path.join(arguments.output_dir or "", arguments.output_model or "") or "."
        xml = xml_path(target, model.name)
        with _recording(model, xml, arguments):
            model.save(xml, verify=options.verifies, progress=progress)
    if arguments.verbose:
        print(details(model), file=sys.stderr)
    if not arguments.silent:
        _print(summary(model, xml, is_whole=bool(arguments.verbose)))


def _print(text: str) -> None:
    """A name that the terminal's encoding lacks must not fail the command."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _recording(
    model: ConvertedModel, xml: Path, arguments: argparse.Namespace
) -> AbstractContextManager[None]:
    if not (arguments.report or arguments.dump):
        return nullcontext()
    from mo_ext.reports.commands import recording

    return recording(model, xml, arguments)


def _load_tensorflow_quietly() -> None:
    """While it loads, its native code prints notices that no setting turns off."""
    from mo_ext.extras import import_tensorflow

    with open(os.dup(2), "w") as original, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            import_tensorflow("--verify")
        finally:
            os.dup2(original.fileno(), 2)
    gc.enable()  # Verification, unlike conversion, makes garbage.


def _read(path: str, options: Options) -> Source:
    """The model, without the rules that the environment disables.

    Old scripts name Model Optimizer's passes there, so an unknown name is not an error.
    """
    from mo_ext.conversion.source import read_source

    source = read_source(path, options)
    for variable in ("MO_ENABLED_TRANSFORMS", "MO_DISABLED_TRANSFORMS"):
        for name in os.environ.get(variable, "").replace(",", " ").split():
            if name not in source.registry.rules:
                _complain(f"{variable} names {name}, which is no rule here and has no effect.")
            elif variable == "MO_DISABLED_TRANSFORMS":
                options = options._replace(disable=(*options.disable, name))
    return source._replace(options=options)


def _progress(arguments: argparse.Namespace) -> AbstractContextManager[Progress]:
    from mo_ext.conversion.pipeline import no_progress

    on_terminal = sys.stderr.isatty()
    by_default = arguments.stream_output or (on_terminal and not arguments.silent)
    if not (by_default if arguments.progress is None else arguments.progress):
        return nullcontext(no_progress)
    from .progress import progress_bar

    return progress_bar(on_separate_lines=arguments.stream_output or not on_terminal)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee mo-convert --help.")


def _parser() -> _Parser:
    parser = _Parser(
        "mo-convert",
        usage="mo-convert MODEL [options]",
        description="Convert a TensorFlow model to OpenVINO IR.",
        epilog="A switch stands alone, or takes True or False. The flags of mo work too.",
        formatter_class=partial(argparse.HelpFormatter, max_help_position=32, width=100),
        allow_abbrev=False,
    )
    kinds = "a frozen graph, a SavedModel or base folder, a .meta file or a Keras file"
    parser.add_argument("model", metavar="MODEL", nargs="?", help=kinds)
    parser.add_argument("--version", action="version", version=f"mo-convert {__version__}")
    for name, flag in _ALL_FLAGS.items():
        parser.add_argument(
            f"--{name}",
            *flag.aliases,
            action="append" if flag.repeats else "store",
            metavar=flag.metavar,
            help=flag.help or argparse.SUPPRESS,
        )
    return parser


def _parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = _parser()
    arguments = parser.parse_args(_spelled_out(argv))
    for name, flag in _COMMAND_FLAGS.items():
        if (text := getattr(arguments, name)) is not None:
            setattr(arguments, name, flag.read(name, text))
    arguments.verbose = arguments.verbose or arguments.log_level in ("INFO", "DEBUG", "NOTSET")
    spellings = ("model", "input_model", "saved_model_dir", "input_meta_graph")
    models = [path for name in spellings if (path := getattr(arguments, name))]
    asked = [f"--{name}" for name in _VIEW_FLAGS if getattr(arguments, name)]
    if len(asked) > 1 and asked != ["--report", "--dump"]:
        parser.error(f"Give {asked[0]} or {asked[1]}, not both.")
    if arguments.list_ops:
        return arguments
    if len(models) != 1:
        parser.error(f"Give one model, not {' and '.join(models)}." if models else "Give a model.")
    (arguments.model,) = models
    return arguments


def _spelled_out(argv: Sequence[str]) -> list[str]:
    """The arguments with a value for each bare switch, which would otherwise take the model's."""
    switches = {f"--{name}" for name, flag in _ALL_FLAGS.items() if flag.parse is switch}
    spelled = []
    for word, following in zip(argv, [*argv[1:], ""]):
        flag = word.partition("=")[0]
        if flag.startswith("--") and (remedy := _NOT_OFFERED.get(flag[2:])):
            raise UsageError(f"{flag} is not offered.\n{remedy}")
        is_bare = word in switches and following.lower() not in ("true", "false")
        formats = _FORMATS.get(word[2:]) if word.startswith("--") else None
        if formats and following not in formats:
            word += f"={formats[0]}"
        spelled.append(f"{word}=True" if is_bare else word)
    return spelled
