"""Keeps the loaded versions of each model in step with the folders on disk."""

import gc
import logging
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from mo_ext.errors import ConversionError, DataError, printable

from . import messages
from .methods import Version
from .settings import Settings
from .signatures import Loaded, load_signatures
from .status import Code, RequestError
from .warmup import warm_up

type Loader = Callable[[Path, Settings], Loaded]
type Listing = frozenset[tuple[str, int, int]]
"""The path, size and time of each file in a folder."""

_ENDED_VERSIONS_KEPT = 100

_log = logging.getLogger(__name__)


class _Attempt(NamedTuple):
    """The last try at a folder."""

    listing: Listing
    failures: int
    time: float


class Model:
    """One thread calls `refresh`. Others only read the dicts, which it replaces whole."""

    def __init__(self, config: Any, settings: Settings, loader: Loader) -> None:
        self.config, self._settings, self._loader = config, settings, loader
        self.versions: dict[int, Version] = {}
        self.labels: dict[str, int] = {}
        self.statuses: dict[int, Any] = {}
        self._attempts: dict[int, _Attempt] = {}
        self._listings: dict[int, Listing] | None = None

    def refresh(self) -> None:
        """Load what the policy asks for, and only then unload the rest."""
        policy, folders = self.config.model_version_policy, _folders(self.config.base_path)
        candidates, count = sorted(folders, reverse=True), len(folders)
        if policy.HasField("specific"):
            candidates = [n for n in candidates if n in policy.specific.versions]
        elif not policy.HasField("all"):
            count = policy.latest.num_versions or 1
        kept: list[int] = []
        listings = {}
        for number in candidates:
            if len(kept) == count:
                break
            listings[number] = _listing(folders[number])
            if self._is_due(number, listings[number]):
                self._load(number, folders[number], listings[number])
            if number in self.versions:
                kept.append(number)
        if not candidates and self._listings != {}:
            _log.warning(printable(f"Found no version to serve in {self.config.base_path}."))
        self._listings = listings
        # A label moves only to a version that is there, and holds on to its old one until then.
        self.labels = {
            label: number if number in kept else self.labels.get(label, number)
            for label, number in self.config.version_labels.items()
        }
        if kept:
            self._unload(self.versions.keys() - {*kept, *self.labels.values()})
        self._attempts = {n: attempt for n, attempt in self._attempts.items() if n in folders}

    def _is_due(self, number: int, listing: Listing) -> bool:
        if self._listings is not None and self._listings.get(number) != listing:
            return False  # It may still be arriving.
        last, settings = self._attempts.get(number), self._settings
        if last is None or last.listing != listing:
            return True
        has_waited = time.monotonic() - last.time >= settings.load_retry_interval_micros / 1e6
        return 0 < last.failures <= settings.max_num_load_retries and has_waited

    def _load(self, number: int, folder: Path, listing: Listing) -> None:
        subject, start = f"version {number} of '{self.config.name}'", time.monotonic()
        last = self._attempts.get(number)
        failures = last.failures if last and last.listing == listing else 0
        if number not in self.versions:
            self._set_status(number, "LOADING")
        try:
            loaded = self._loader(folder, self._settings)
            version = Version(self.config.name, number, loaded, self._settings)
            self._check(version, subject)
            if self._settings.enable_model_warmup:
                warm_up(version, folder)
            if _listing(folder) != listing:
                raise ConversionError("Its files changed while they were read.")
        except Exception as error:  # Whatever a folder holds, the other versions go on serving.
            is_foreseen = isinstance(error, ConversionError | DataError | OSError)
            _log.error(printable(f"Cannot load {subject}: {error}"), exc_info=not is_foreseen)
            self._attempts[number] = _Attempt(listing, failures + 1, time.monotonic())
            if number not in self.versions:
                self._set_status(number, "END", Code.DATA_LOSS, printable(str(error)))
        else:
            self.versions = self.versions | {number: version}
            self._attempts[number] = _Attempt(listing, 0, time.monotonic())
            self._set_status(number, "AVAILABLE")
            seconds, names = time.monotonic() - start, ", ".join(version.served)
            _log.info(printable(f"Loaded {subject} in {seconds:.1f} s: {names}"))

    def _check(self, version: Version, subject: str) -> None:
        problems = {key: x for key, x in version.signatures.items() if isinstance(x, str)}
        if not version.served:
            raise ConversionError(" ".join(f"Signature '{k}': {x}" for k, x in problems.items()))
        for key, problem in problems.items():
            _log.warning(printable(f"Cannot serve the signature '{key}' of {subject}: {problem}"))
        in_use = self.versions[max(self.versions)].served if self.versions else {}
        if version.number >= max(self.versions, default=0) and (lost := problems.keys() & in_use):
            raise ConversionError(f"It would end the service of the signature '{min(lost)}'.")

    def _unload(self, numbers: set[int]) -> None:
        for number in numbers:
            self.versions = {n: version for n, version in self.versions.items() if n != number}
            self._attempts.pop(number, None)
            self._set_status(number, "END")
            _log.info(printable(f"Unloaded version {number} of '{self.config.name}'"))

    def _set_status(self, number: int, state: str, code: Code = Code.OK, text: str = "") -> None:
        status = {"error_code": code, "error_message": text}
        entry = messages.ModelVersionStatus(version=number, state=state, status=status)
        statuses = self.statuses | {number: entry}
        ended = sorted(statuses.keys() - self.versions.keys() - {number})
        forgotten = ended[:-_ENDED_VERSIONS_KEPT]
        self.statuses = {n: statuses[n] for n in sorted(statuses.keys() - forgotten, reverse=True)}


class Repository:
    """All the models of a server."""

    def __init__(self, settings: Settings, loader: Loader = load_signatures) -> None:
        self.settings, self._loader = settings, loader
        self.models: dict[str, Model] = {}
        self._has_garbage = False

    @property
    def is_ready(self) -> bool:
        return bool(self.models) and all(model.versions for model in self.models.values())

    def refresh(self, configs: Sequence[Any]) -> None:
        """Serve the models of these `ModelConfig`s, as their folders are now."""
        before = self._identities()
        for config in configs:
            model = self.models.get(config.name) or Model(config, self.settings, self._loader)
            model.config = config
            model.refresh()
            self.models = self.models | {config.name: model}
        self.models = {config.name: self.models[config.name] for config in configs}
        if self._has_garbage:
            gc.collect()  # A round later, the requests to what was unloaded have ended.
        self._has_garbage = bool(before - self._identities())

    def _identities(self) -> set[int]:
        return {
            id(version) for model in self.models.values() for version in model.versions.values()
        }

    def find(self, spec: Any) -> Version:
        """The version that a `ModelSpec` asks for."""
        if not spec.name:
            raise RequestError("the request's model_spec names no model")
        model = self.models.get(spec.name)
        versions, choice = model.versions if model else {}, spec.WhichOneof("kind")
        if choice == "version":
            number = spec.version.value
        elif choice and model:
            if spec.version_label not in (labels := model.labels):
                raise RequestError(f"the model has no version label {spec.version_label!r}")
            versions, number = model.versions | versions, labels[spec.version_label]
        else:
            choice, number = None, max(versions, default=-1)
        if number not in versions:
            wanted = f"Specific({spec.name}, {number})" if choice else f"Latest({spec.name})"
            raise RequestError(f"Servable not found for request: {wanted}", Code.NOT_FOUND)
        return versions[number]

    def status(self, spec: Any) -> Any:
        """The `GetModelStatusResponse` for one version, or else for all."""
        statuses = self.models[spec.name].statuses if spec.name in self.models else {}
        if choice := spec.WhichOneof("kind"):
            number = spec.version.value if choice == "version" else self.find(spec).number
            statuses = {number: statuses[number]} if number in statuses else {}
        if not statuses:
            wanted = f"version {number}" if choice else "any versions"
            raise RequestError(f"Could not find {wanted} of model {spec.name}", Code.NOT_FOUND)
        return messages.GetModelStatusResponse(model_version_status=statuses.values())


def _folders(base_path: str) -> dict[int, Path]:
    try:
        paths = sorted(Path(base_path).iterdir())
    except OSError:  # as while a volume is away; what is loaded goes on serving
        return {}
    numbered = {
        int(path.name): path for path in paths if path.name.isdecimal() and os.path.isdir(path)
    }
    return {number: path for number, path in numbered.items() if number < 2**63}


def _listing(folder: Path) -> Listing:
    found = set()
    for parent, _, names in folder.walk(follow_symlinks=True):
        for path in (parent / name for name in names):
            with suppress(OSError):
                facts = path.stat()
                found.add((str(path), facts.st_size, facts.st_mtime_ns))
    return frozenset(found)
