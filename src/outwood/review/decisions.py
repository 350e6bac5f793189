"""The verdicts on a review's findings. The file is read for every page, so a colleague's show at once."""

from contextlib import AbstractContextManager

from msgspec.structs import replace

from outwood.analysis.verdicts.file import Book, Verdict, undo_verdict, verdicts_file, verdicts_in_force
from outwood.engines.result import Hunt
from outwood.errors import InputError
from outwood.findings.record import Finding
from outwood.verdicts import record_verdict


class Decisions:
    def __init__(self, result: Hunt) -> None:
        self._result, self._settings = result, result.ranking.scene.settings
        self._remarks: dict[str, list[str]] = {}

    def take_remarks(self) -> dict[str, list[str]]:
        """What came of the last verdict or undoing, by its finding. Only the next page says so."""
        remarks, self._remarks = self._remarks, {}
        return remarks

    def read(self) -> tuple[dict[str, list[Verdict]], list[str]]:
        """By finding, with any warnings. A file that cannot be read must not keep the analyst from the logs."""
        try:
            book = verdicts_in_force(replace(self._settings, verdicts=str(verdicts_file(self._settings))))
        except (InputError, RuntimeError) as error:
            book = Book([], [str(error)])
        withheld = ["Some verdicts could not be read; outwood mark --list says why."] * bool(book.warnings)
        return self._result.verdicts(book), withheld if self._result.mask.key else book.warnings

    def mark(self, finding: Finding, verdict: str, why: str) -> None:
        if verdict not in ("benign", "threat"):
            raise InputError("A verdict is benign or threat.")
        with self._withholding():
            warnings = record_verdict(self._result, finding, verdict, why, self._settings)
        # An author and a reason may name anyone.
        withheld = ["Another verdict goes against this one; outwood mark --list shows it."] * bool(warnings)
        self._remarks[finding.id] = (withheld if self._result.mask.key else warnings) or [
            "The next hunt will follow it."
        ]

    def undo(self, finding_id: str, why: str) -> None:
        """It takes back this account's verdict, or everyone's if this account gave none."""
        if not (standing := self.read()[0].get(finding_id)):
            raise InputError("No verdict on that finding is in force. Someone may have just undone it.")
        with self._withholding():
            for key in dict.fromkeys(each.id for each in standing):
                undo_verdict(verdicts_file(self._settings), key, why)
        self._remarks[finding_id] = ["The verdict was taken back."]

    def _withholding(self) -> AbstractContextManager[None]:
        return self._result.mask.withholding([self._settings.verdicts] if self._settings.verdicts else [])
