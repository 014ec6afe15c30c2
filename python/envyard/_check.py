"""The conformance check."""

from __future__ import annotations

import dataclasses

from ._making import EnvConfig, EnvSource
from ._option_types import Options, Unpack


@dataclasses.dataclass(frozen=True)
class Finding:
    """How one part of the check went."""

    check: str
    """`runs`, `spaces`, `determinism`, `endings`, `snapshots`, `dtypes` or `buffers`."""
    verdict: str
    """`pass`, `note` or `fail`."""
    message: str
    """What was found, and how to mend it."""


@dataclasses.dataclass(frozen=True)
class Report:
    """What the check found. It is true if the env passed, and prints as a table."""

    findings: list[Finding]
    """How each part went."""
    text: str = dataclasses.field(repr=False)
    """The table."""

    @property
    def passed(self) -> bool:
        """Whether no part failed."""
        return all(finding.verdict != "fail" for finding in self.findings)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text


def check(env: EnvSource | None = None, **options: Unpack[Options]) -> Report:
    """Tries an env for the faults that spoil training, and says how to mend them. The options are `make`'s."""
    config = EnvConfig.of(env, options)
    text, findings = config.native.check(*config.arguments())
    return Report([Finding(*finding) for finding in findings], text)
