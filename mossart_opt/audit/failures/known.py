"""The file of known failures, and telling a new failure from one that it lists.

The fixed sample is the same in every run, so a failure there is known only if that very instance is
listed, under that check and cause, with a gap at most twice the listed one. Instances that a search
finds move with the solver, so those are known by check and cause alone.
"""

import textwrap
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import tomli_w

from mossart_opt.audit.instances.traits import SUITE
from mossart_opt.audit.results import KnownFailure
from mossart_opt.files import PathLike, write_text
from mossart_opt.problem import InputError

FORMAT, VERSION = "mossart-known-failures", 1
_HEADER = (
    "# Failures that the audit accepts. `--accept` rewrites this file, and keeps each reason.\n"
)
#: A gap that has changed by less than this factor is the same failure.
_SAME = 2.0


@dataclass(frozen=True)
class Sighting:
    """One check's failure on one instance. ``fixed_sample`` says whether that is in the sample."""

    check: str
    cause: str
    key: str
    gap: float | None
    fixed_sample: bool


@dataclass(frozen=True, eq=False)
class Entry:
    """An accepted failure, with the gap on each instance that shows it, by the instance's key."""

    check: str
    cause: str
    message: str
    needs: str = ""
    reason: str = ""
    gaps: Mapping[str, float | None] = field(default_factory=dict)

    def covers(self, sighting: Sighting) -> bool:
        """Return whether the sighting is listed, and has not become much worse."""
        alike = (sighting.check, sighting.cause) == (self.check, self.cause)
        if not alike or sighting.key not in self.gaps:
            return False
        listed = self.gaps[sighting.key]
        return not (listed and sighting.gap) or sighting.gap <= _SAME * listed

    def repeats(self, sighting: Sighting) -> bool:
        """Return whether the sighting is listed, and has not become much better either."""
        listed = self.gaps.get(sighting.key)
        return self.covers(sighting) and (
            not (listed and sighting.gap) or sighting.gap >= listed / _SAME
        )


@dataclass(frozen=True, eq=False)
class Known:
    """The content of a file. ``sample`` is a hash of the fixed sample that it was made on."""

    model: str
    suite: int = SUITE
    sample: str = ""
    entries: Sequence[Entry] = ()

    @classmethod
    def load(cls, path: PathLike, model: str) -> Self:
        """Read a file of known failures of a model."""
        try:
            content = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            if content.get("format") != FORMAT:
                raise InputError(f"{path} is not a file of known failures. Name another file.")
            if content["version"] > VERSION or content["suite"] > SUITE:
                raise InputError(f"{path} was written by a newer release. Upgrade mossart-opt.")
            entries = [_entry(**table) for table in content.get("failure", ())]
            known = cls(content["model"], content["suite"], content["sample"], entries)
        except FileNotFoundError:
            raise InputError(
                f"There is no file {path}. Run once with --accept to write it."
            ) from None
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{path} cannot be read as known failures ({type(error).__name__}: {error}). "
                "Undo the edit, or delete the file and accept again."
            ) from None
        if known.model != model:
            raise InputError(f"{path} is about {known.model}, not {model}. Keep a file for each.")
        return known

    def save(self, path: PathLike) -> None:
        """Write the file."""
        head = {"format": FORMAT, "version": VERSION, "model": self.model}
        parts = [_HEADER + tomli_w.dumps(head | {"suite": self.suite, "sample": self.sample})]
        for entry in self.entries:
            listed = (
                key if gap is None else f"{key}:{gap:.2g}"
                for key, gap in sorted(entry.gaps.items())
            )
            table = {k: v for k, v in vars(entry).items() if k != "gaps" and (v or k == "reason")}
            table["instances"] = "\n".join(
                textwrap.wrap(" ".join(listed), 100, break_on_hyphens=False)
            )
            parts.append("[[failure]]\n" + tomli_w.dumps(table, multiline_strings=True))
        write_text(path, "\n".join(parts))

    def match(self, sighting: Sighting, same_sample: bool) -> Entry | None:
        """Return the entry under which a sighting is known, if any."""
        listed = [entry for entry in self.entries if entry.covers(sighting)]
        worse = any(sighting.key in e.gaps and e.check == sighting.check for e in self.entries)
        if listed or worse or (same_sample and sighting.fixed_sample):
            return next(iter(listed), None)
        kind = sighting.check, sighting.cause
        return next((entry for entry in self.entries if (entry.check, entry.cause) == kind), None)

    def states(
        self, sightings: Sequence[Sighting], tried: Mapping[str, Collection[str]]
    ) -> list[KnownFailure]:
        """Return how each entry fared. ``tried`` has the keys that each check was due on."""
        states = []
        for entry in self.entries:
            again = {sighting.key for sighting in sightings if entry.repeats(sighting)}
            gone = set(entry.gaps).intersection(tried.get(entry.check, ())) - again
            words = entry.check, entry.message, entry.needs, entry.reason
            states.append(KnownFailure(*words, len(again), len(gone)))
        return states

    def updated(self, matched: Mapping[Entry, Sequence[Sighting]], checks: Collection[str]) -> Self:
        """Return the file with these entries, on their sightings, and those of other checks."""
        kept = [entry for entry in self.entries if entry.check not in checks]
        met = [replace(e, gaps={s.key: s.gap for s in seen}) for e, seen in matched.items() if seen]
        return replace(self, entries=[*met, *kept])


def _entry(
    check: str, message: str, instances: str, cause: str = "", needs: str = "", reason: str = ""
) -> Entry:
    pairs = (word.partition(":")[::2] for word in instances.split())
    return Entry(
        check, cause, message, needs, reason, {k: float(g) if g else None for k, g in pairs}
    )
