"""`sweep.json`: the runs that a sweep's folder is meant to hold, so that tables can tell what is missing or stale."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from rpmgen.destination import FileDestination, check_folder
from rpmgen.files import seal, unseal

FILE_NAME = "sweep.json"
LOGS = "logs"
WARM_STARTS = "warm-starts"
FORMAT_VERSION = 2
# Format 1 did not say which file its runs came from.
UNNAMED_FILE = ""


@dataclass(frozen=True)
class SweepIndex:
    """Runs are named by their folders, relative to the sweep's: `STORE/RUN`."""

    plans: dict[str, list[str]] = field(default_factory=dict)
    """The runs of each sweep file that was run into this folder, by the file's name."""
    dropped: list[str] = field(default_factory=list)
    """The runs that a sweep file described once, and no longer does."""

    @property
    def planned(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.plans.values() for name in names))

    @classmethod
    def find(cls, folder: Path) -> "SweepIndex | None":
        """None if the folder has no such file, or one that is somebody else's."""
        file = folder / FILE_NAME
        try:
            stored = dict(json.loads(file.read_bytes()))
        except (OSError, ValueError, TypeError, RecursionError):
            return None
        if stored.keys() == {"runs"} and (folder / LOGS).is_dir():
            return _from_format_1(stored["runs"], folder)
        if not stored.keys() >= {"format_version", "plans", "checksum"}:
            return None
        advice = "Delete it and run the sweep again; what is done is kept."
        content, _ = unseal(stored, FORMAT_VERSION, file, "sweep", advice)
        return msgspec.convert(content, cls)

    def with_plan(self, file_name: str, runs: list[str], keep_other_stores: bool) -> "SweepIndex":
        """The index after a sweep file has come to describe `runs`."""
        stores = _store_folders(runs)

        def on_other_stores(key: str) -> list[str]:
            return [name for name in self.plans.get(key, []) if _store_folder(name) not in stores]

        own = on_other_stores(file_name) + runs if keep_other_stores else runs
        if set(own) == set(self.plans.get(file_name, [])):
            own = self.plans[file_name]  # The same order too, so that the file need not be written again.
        plans = self.plans | {UNNAMED_FILE: on_other_stores(UNNAMED_FILE), file_name: own}
        plans = {key: names for key, names in plans.items() if names}
        kept = set(SweepIndex(plans).planned)
        return SweepIndex(plans, [name for name in dict.fromkeys(self.dropped + self.planned) if name not in kept])


def index_destination(folder: Path) -> FileDestination:
    """Refuses a folder where the index would replace somebody else's file."""
    check_folder(folder)
    SweepIndex.find(folder)  # A damaged one has a message of its own.
    return FileDestination(folder / FILE_NAME, "a sweep's index", lambda _: SweepIndex.find(folder) is not None)


def record_plan(folder: Path, file_name: str, runs: list[str], keep_other_stores: bool) -> None:
    """It needs no lock: the jobs of an array all write the same, and a file is replaced whole."""
    earlier = SweepIndex.find(folder) or SweepIndex()
    index = earlier.with_plan(file_name, runs, keep_other_stores)
    if index != earlier:
        with index_destination(folder).writing() as temporary:
            temporary.write_text(json.dumps(seal(msgspec.to_builtins(index), FORMAT_VERSION), indent=2))


def _from_format_1(runs: object, folder: Path) -> SweepIndex | None:
    """That format listed the latest plan alone. A run of an earlier one is known by its log."""
    with suppress(msgspec.ValidationError):
        planned = msgspec.convert(runs, list[str])
        if planned and all("_seed=" in name for name in planned):
            logs = [log for store in _store_folders(planned) for log in (folder / LOGS / store).glob("*.txt")]
            logged = {f"{log.parent.name}/{log.stem}" for log in logs}
            return SweepIndex({UNNAMED_FILE: planned}, sorted(logged - set(planned)))
    return None


def _store_folder(run: str) -> str:
    return run.partition("/")[0]


def _store_folders(runs: list[str]) -> set[str]:
    return set(map(_store_folder, runs))
