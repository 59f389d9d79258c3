"""The dataset card: a README that tells Hugging Face where the splits are, and a reader what the scores mean."""

import json
import re
from collections.abc import Mapping

from rpmgen.audit.shortcuts import HEADLINE_PUZZLES, shortcut_score
from rpmgen.export.job import Job
from rpmgen.family import SymbolicFamily, family_of
from rpmgen.info import plain
from rpmgen.markdown import escaped

CARD_NAME = "README.md"

COLUMNS = """\
| Column | Holds |
|---|---|
| `id`, `split` | The puzzle's name, such as `test-17`, and its split |
| `image` | The matrix and its lettered choices, on one sheet |
| `context`, `choices` | The same panels as separate pictures, in reading order |
| `answer`, `answer_index` | The right choice, as a letter from A and as a number from 0 |
| `rules` | The rules that the matrix follows |"""
SYMBOLIC_COLUMNS = """\
| `text` | The same puzzle in words |
| `factors` | What each panel shows: the context, then the choices |"""
SCORING = """\
Show a solver `image`, the separate panels or `text`; `rules` is part of the solution. Write its answers as CSV or JSON
Lines with `id` and `choice` (a letter), and run `rpmgen grade ANSWERS STORE` on the store that has the hash above."""


def dataset_card(job: Job, files: Mapping[str, str]) -> str:
    """`files` has the pattern of each split's files, relative to the card."""
    manifest = job.store.manifest
    is_symbolic = isinstance(family_of(job.store), SymbolicFamily)
    sections = [
        _front_matter(job, files),
        f"# Raven-style puzzles: {escaped(manifest.source.name)}",
        "Each puzzle is a 3x3 matrix of panels with the last one missing. Pick the choice that completes it.",
        *map(escaped, manifest.notes),
        _origin(job),
        "## Splits",
        _splits(job),
        "The shortcut score is the best accuracy of rpmgen's fixed solvers that never see the two complete rows or "
        f"columns, on a split's first {HEADLINE_PUZZLES:,} puzzles at most. A score near it is no sign of reasoning.",
        "## Columns",
        f"{COLUMNS}\n{SYMBOLIC_COLUMNS}" if is_symbolic else COLUMNS,
        "## Scoring",
        SCORING,
    ]
    return "\n\n".join(sections) + "\n"


def _front_matter(job: Job, files: Mapping[str, str]) -> str:
    """JSON is also YAML, and quotes any name safely."""
    licence = job.store.manifest.source.licence
    is_identifier = re.fullmatch(r"[\w.]+(-[\w.]+)*", licence)
    fields: dict[str, object] = {
        "license": licence.lower() if is_identifier else "other" if licence else "unknown",
        "task_categories": ["visual-question-answering"],
    }
    if files:
        data_files = [{"split": split, "path": path} for split, path in files.items()]
        fields["configs"] = [{"config_name": "default", "data_files": data_files}]
    return "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in fields.items()), "---"])


def _origin(job: Job) -> str:
    manifest = job.store.manifest
    facts = {
        "Content hash of the store": manifest.content_hash,
        "Licence of the pictures": manifest.source.licence or "not stated",
        "Citation": manifest.source.citation,
        "Settings": plain({key: value for key, value in manifest.spec.items() if value is not None}),
        "Panel side, as exported": f"{job.size} pixels" if job.size else "",
    }
    return "\n".join(f"- {name}: {escaped(fact)}" for name, fact in facts.items() if fact)


def _splits(job: Job) -> str:
    lines = ["| Split | Puzzles | Chance | Shortcut score | Content hash of the whole split |", "|---|---|---|---|---|"]
    for split, count in job.counts.items():
        record = job.store.manifest.splits[split]
        puzzles = f"{count:,}" if count == record.count else f"the first {count:,} of {record.count:,}"
        chance = 1 / job.store.choice_count(split)
        score = shortcut_score(job.store, split)
        shortcut = "not measured" if score is None else f"{score:.1%}"
        lines.append(f"| {escaped(split)} | {puzzles} | {chance:.1%} | {shortcut} | {record.content_hash} |")
    return "\n".join(lines)
