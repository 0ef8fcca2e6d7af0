"""The one error that bad input raises, and the limits beyond which input is refused."""

from collections.abc import Collection, Sequence

from fpeval.core.notes import Note

# Each is far above any real dataset, and keeps a damaged file from taking all the memory.
MAX_NESTING = 64
MAX_BOXES_PER_IMAGE = 50_000
MAX_CLASSES = 50_000
MAX_PIXELS = 500_000_000
MAX_COORDINATE = 1e9


class InputError(ValueError):
    """Input that cannot give a trustworthy number. The message names the cause and the cure.

    It names options as keywords in backticks, such as `split='test'`, which the command line
    rewrites as flags.
    """


class Misalignment(InputError):
    """Predictions that do not seem to be for these images, as when they are another split's."""

    def __init__(self, source: str, finding: str, cure: str) -> None:
        super().__init__(source, finding, cure)
        self.source = source
        self.finding = finding
        self.cure = cure

    def __str__(self) -> str:
        return f"{self.finding} {self.cure}"


def require(holds: bool, keyword: str, rule: str, value: object) -> None:
    if not holds:
        raise InputError(f"`{keyword}=` must be {rule}, not {value}.")


def require_one_of(choices: Sequence[object], keyword: str, value: object) -> None:
    require(value is None or value in choices, keyword, " or ".join(map(str, choices)), value)


def cannot_apply(keyword: str, why: Note, optional: Collection[str]) -> Note:
    """Refuse an option that would change the figures if it applied; or if `optional`, a note."""
    if keyword not in optional:
        raise InputError(f"`{keyword}=` cannot apply: {why}.")
    return not_used(keyword, why)


def not_used(keyword: str, why: Note) -> Note:
    return Note("not_used", keyword=keyword, why=why)


def check_class_count(count: float, source: object) -> None:
    if count > MAX_CLASSES:
        raise InputError(f"{source}: {count:,.0f} classes is above the limit of {MAX_CLASSES:,}.")


def unreadable(name: str) -> InputError:
    return InputError(
        f"{name} cannot be read, and a file that the model never saw is no true negative. "
        "Repair or remove it, or leave it out with `skip_unreadable=True`."
    )
