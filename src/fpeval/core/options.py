"""The one table of options. A row gives a keyword, a flag, a config key, their help and a check.

The rows are the keys of typed dicts, which is the form that editors read. Each dict holds options
that the same functions take, and the last ones say what each public function takes.
"""

import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, SupportsIndex, TypedDict, TypeVar, cast, get_args

from fpeval.core import values
from fpeval.core.errors import InputError
from fpeval.core.values import AMOUNT, CONF, COUNT, FRACTION, SWITCH, Kind

PathLike = str | os.PathLike[str]
Names = PathLike | Sequence[str] | Mapping[int, str]
# A class's name, or its index.
Class = str | SupportsIndex
Size = tuple[int, int]
BoxFormat = Literal["xyxy", "xywh", "cxcywh"]
Overlap = Literal["box", "mask", "obb"]
Head = Literal["nms", "nms-free"]
Scope = Literal["total", "each"]
G = TypeVar("G", bound=Mapping[str, Any])

# Ultralytics' defaults: the conf of `predict`, the conf of `val`, and the most boxes in an image.
DEFAULT_CONF = 0.25
DEFAULT_FLOOR = 0.001
DEFAULT_MAX_DET = 300

# The sections of `--help`, in order.
SECTIONS = (
    WHAT := "What to evaluate",
    ALARMS := "Alarms",
    BUDGET := "Budget",
    COMPARING := "Comparison",
    MINING := "Mining",
    OUTPUT := "Output",
    LABELS := "Reading labels",
    PREDICTIONS := "Reading predictions",
    WEIGHTS := "Running weights",
)


@dataclass(frozen=True)
class Option:
    """One with no `section` is for Python alone. `help` names other options as errors do."""

    section: str | None
    kind: Kind
    help: str
    default: Any = None
    # Where it is not the keyword with dashes.
    flag: str | None = None

    @property
    def unset(self) -> Any:
        """Its value when it is not given."""
        if self.kind is SWITCH:
            return False
        return () if self.kind.repeatable else self.default

    @property
    def described(self) -> str:
        return self.help + ("." if self.default is None else f" (default: {self.default}).")

    def checked(self, name: str, value: Any) -> Any:
        if value is None:
            return self.unset
        try:
            return self.kind.convert(value)
        except (ValueError, TypeError, KeyError, ArithmeticError):
            raise InputError(f"`{name}=` must be {self.kind.rule}, not {value}.") from None


# fmt: off
class SplitOptions(TypedDict, total=False):
    split: Annotated[str | None, Option(WHAT, values.text("NAME"),
        "The dataset's split (default: val, or the only one; for mine, train)")]
    format: Annotated[str | None, Option(LABELS, values.text("NAME"),
        "The format of the labels, if it is not recognised: yolo, coco, voc and so on")]
    images: Annotated[PathLike | None, Option(LABELS, values.path("DIR"),
        "Where the images of an annotation file are")]


class NoLabelsOption(TypedDict, total=False):
    all_negative: Annotated[bool, Option(LABELS, SWITCH,
        "There are no labels because there is nothing to find")]


class ClassOption(TypedDict, total=False):
    classes: Annotated[Class | Iterable[Class], Option(WHAT, values.CLASSES,
        "A target class, by name or index (default: all)", flag="--class")]


class RowOptions(TypedDict, total=False):
    column: Annotated[Mapping[str, str | int] | Sequence[Any], Option(PREDICTIONS, values.COLUMNS,
        "Name a table's column by its role, such as class=prediction or x1=2")]
    kpt_shape: Annotated[Size | None, Option(LABELS, values.KEYPOINTS,
        "The keypoints of pose rows, as points and values, where no data.yaml says")]


class BoxOptions(RowOptions, total=False):
    box_format: Annotated[BoxFormat | None, Option(PREDICTIONS, values.one_of(*get_args(BoxFormat)),
        "The layout of boxes in arrays, and in files that do not state it")]
    match: Annotated[Overlap, Option(WHAT, values.one_of(*get_args(Overlap)),
        "Match by boxes, masks or oriented boxes", default="box")]


class LabelOptions(SplitOptions, NoLabelsOption, ClassOption, BoxOptions, total=False):
    image_size: Annotated[Size | None, Option(LABELS, values.SIZE,
        "The width and height of images that are not there")]


class PredFormatOptions(TypedDict, total=False):
    pred_format: Annotated[str | None, Option(PREDICTIONS, values.text("NAME"),
        "The format of the predictions, if it is not recognised: yolo, table and so on")]
    score_column: Annotated[int | None, Option(PREDICTIONS, values.one_of(2, 6),
        "Where the score stands in text rows (default: 6)")]


class WorkersOption(TypedDict, total=False):
    workers: Annotated[int | None, Option(WEIGHTS, COUNT,
        "Local processes to share the work between (weights use threads by default)")]


class StrideOption(TypedDict, total=False):
    stride: Annotated[int | None, Option(WEIGHTS, COUNT,
        "Process every Nth frame of a video (default: 1)")]


class WeightsOptions(WorkersOption, total=False):
    imgsz: Annotated[int | Size | None, Option(WEIGHTS, values.SIDE_OR_PAIR,
        "The inference size (default: the model's)")]
    device: Annotated[str | None, Option(WEIGHTS, values.DEVICES,
        "Such as cpu or 0; with `workers=`, a list such as 0,1")]
    batch: Annotated[int | None, Option(WEIGHTS, COUNT,
        "Images per batch (default: 1, or on a GPU up to 32)")]
    nms_iou: Annotated[float | None, Option(WEIGHTS, CONF,
        "NMS's IoU (default: Ultralytics')")]
    max_det: Annotated[int | None, Option(WEIGHTS, COUNT,
        "The most detections per image (default: Ultralytics')")]
    half: Annotated[bool, Option(WEIGHTS, SWITCH,
        "Half precision")]
    head: Annotated[Head | None, Option(WEIGHTS, values.one_of(*get_args(Head)),
        "YOLO26's head (default: Ultralytics')")]
    scheduler: Annotated[str | None, Option(WEIGHTS, values.text("ADDRESS"),
        "A Dask cluster to share the work between")]
    cache_dir: Annotated[PathLike | None, Option(WEIGHTS, values.path("DIR", is_input=False),
        "Where predictions are cached (or set FPEVAL_CACHE)")]
    floor: Annotated[float | None, Option(PREDICTIONS,
        values.number("from 0 to below 1", lambda conf: 0 <= conf < 1),
        f"The conf that predictions were saved at, or that weights run at ({DEFAULT_FLOOR})")]
    skip_unreadable: Annotated[bool, Option(LABELS, SWITCH,
        "Leave out, and count, files that cannot be read")]
    optional: Annotated[Collection[str], Option(None, values.repeatable(values.text("NAME")),
        "Keywords that get a note, not an error, where they cannot apply to the inputs")]


class RunOptions(WeightsOptions, PredFormatOptions, total=False):
    """For a run on images or on clips."""

    names: Annotated[Names | None, Option(LABELS, values.path_or_contents("NAMES"),
        "Class names where the labels have none: a,b,c, a names file or a data.yaml")]
    pred_names: Annotated[Names | None, Option(PREDICTIONS, values.path_or_contents("NAMES"),
        "The model's class names in order, to join classes by name")]
    drop_unknown: Annotated[bool, Option(PREDICTIONS, SWITCH,
        "Drop, and count, detections of unknown images or class ids")]
    all_processed: Annotated[bool, Option(PREDICTIONS, SWITCH,
        "The model saw every image, though some or all have no predictions")]
    review: Annotated[PathLike | None, Option(WHAT, values.path("FILE"),
        "Marks on false positives: the review.csv from a report")]


class IouOption(TypedDict, total=False):
    match_iou: Annotated[float, Option(WHAT,
        values.number("above 0 and at most 1", lambda iou: 0 < iou <= 1),
        "The IoU at which a detection matches a label", default=0.5)]


class ImageRunOptions(LabelOptions, RunOptions, IouOption, total=False):
    class_offset: Annotated[int | None, Option(PREDICTIONS, values.one_of(0, 1),
        "The category id of the first class in a JSON file")]
    as_is: Annotated[bool, Option(PREDICTIONS, SWITCH,
        "Score predictions that do not seem to fit the labels")]
    negatives: Annotated[PathLike | None, Option(LABELS, values.path("DIR"),
        "Add a folder of images with nothing in them")]
    negatives_pred: Annotated[Any, Option(LABELS,
        Kind("PRED", "", lambda given: given, repeatable=True, is_input=True),
        "The saved predictions on that folder; one for each run that is saved predictions")]
    group_by: Annotated[str | None, Option(WHAT, values.text("KEY"),
        "Images that are not independent: folder, a regex, a column of `metadata=`, or none")]
    metadata: Annotated[PathLike | None, Option(WHAT, values.path("CSV"),
        "Facts per image, such as camera or night, to break figures down by")]


class FiltersOption(TypedDict, total=False):
    filters: Annotated[Any, Option(WHAT, values.path_or_contents("FILE"),
        "Limits on size and shape, masked zones and suppression, applied before matching")]


class RateOptions(FiltersOption, total=False):
    same_sources: Annotated[bool, Option(WHAT, SWITCH,
        "With `group_by=`: bounds are for more images from these same groups, not for new ones")]
    map: Annotated[bool, Option(WHAT, SWITCH,
        "Add COCO's AP over IoU 0.50:0.95")]
    negatives_per_day: Annotated[float | None, Option(WHAT,
        values.number("above 0", lambda count: 0 < count < math.inf, "N"),
        "Also give the false alarms to expect in a day with so many negatives")]


class ThresholdsOption(TypedDict, total=False):
    thresholds: Annotated[Any, Option(WHAT, values.path_or_contents("FILE"),
        "What is to be deployed: a thresholds.yaml. It gives the classes, the confs, the filters "
        "and the settings that weights run at")]


class ConfOption(TypedDict, total=False):
    conf: Annotated[float | None, Option(WHAT, CONF,
        f"Keep detections with score > X (default: {DEFAULT_CONF})")]


class ConfsOption(TypedDict, total=False):
    confs: Annotated[Iterable[float] | None, Option(WHAT, values.CONFS,
        "The confs to tabulate: 0.25,0.5 or start:stop:step", flag="--conf")]


class AlarmOptions(StrideOption, ConfOption, total=False):
    truth: Annotated[PathLike | None, Option(ALARMS, values.path("CSV"),
        "For clips, the true intervals: clip, class, start, end")]
    rule: Annotated[str | Sequence[str], Option(ALARMS, values.repeatable(values.text("N/M")),
        "Alarm on N of the last M frames (default: 1/1); several are compared")]
    cooldown: Annotated[float | None, Option(ALARMS, AMOUNT,
        "Alarms less than so many seconds apart are one event (default: 1)")]


class ScopeOption(TypedDict, total=False):
    scope: Annotated[Scope | None, Option(BUDGET, values.one_of(*get_args(Scope)),
        "One budget and conf for all classes, or one for each (default: each with `classes=`, "
        "else total)")]


class FalseAlarmLimits(ScopeOption, total=False):
    max_fpr: Annotated[float | None, Option(BUDGET, FRACTION,
        "The share of images without the class that may alarm (1% is 0.01)")]
    max_fppi: Annotated[float | None, Option(BUDGET, AMOUNT,
        "The false positives allowed per image")]


class GuaranteeOptions(TypedDict, total=False):
    confidence: Annotated[float, Option(BUDGET,
        values.number("from 0.5 to below 1", lambda level: 0.5 <= level < 1, "P"),
        "How sure each limit must be to hold", default=0.95)]
    empirical: Annotated[bool, Option(BUDGET, SWITCH,
        "Hold limits on the observed figures, with no guarantee")]


class GateOptions(FalseAlarmLimits, GuaranteeOptions, total=False):
    min_recall: Annotated[float | None, Option(BUDGET, FRACTION,
        "The share of objects that must be found")]
    min_precision: Annotated[float | None, Option(BUDGET, FRACTION,
        "The share of kept boxes that must be right")]


class HeldOutOptions(TypedDict, total=False):
    test_split: Annotated[str | None, Option(BUDGET, values.text("NAME"),
        "Also report the chosen conf on this held-out split")]
    test_pred: Annotated[Any, Option(BUDGET, values.path_or_contents("PRED"),
        "The predictions on it, which weights do not need")]
    test_data: Annotated[Any, Option(BUDGET, values.path_or_contents("DATA"),
        "Its labels, if they are in another dataset")]


class ChooseOptions(GateOptions, HeldOutOptions, ConfsOption, total=False):
    """Of `Result.choose`."""


class LoadLabelsOptions(LabelOptions, WorkersOption, total=False):
    """Of `load_labels`."""


class LoadPredictionsOptions(BoxOptions, PredFormatOptions, WorkersOption, total=False):
    """Of `load_predictions`."""


class PredictOptions(SplitOptions, NoLabelsOption, WeightsOptions, StrideOption, total=False):
    """Of `predict`."""


class EvaluateOptions(ImageRunOptions, RateOptions, ThresholdsOption, total=False):
    """Of `evaluate`."""


class CompareOptions(ImageRunOptions, RateOptions, FalseAlarmLimits, total=False):
    conf: Annotated[float | Iterable[float] | None, Option(WHAT, values.repeatable(CONF),
        f"The conf as it stands (default: {DEFAULT_CONF}), or one for each run")]
    same_conf: Annotated[bool, Option(COMPARING, SWITCH,
        "Read every run at `conf=`, as a drop-in swap would behave")]
    fail_if_worse: Annotated[bool, Option(COMPARING, SWITCH,
        "Fail if a run is shown to be worse than the first, or cannot be judged")]
    run_names: Annotated[Sequence[str], Option(COMPARING, values.repeatable(values.text("NAME")),
        "A name for each run, in order", flag="--name")]
    resamples: Annotated[int, Option(COMPARING, values.whole(100, 100_000),
        "Bootstrap resamples", default=1000)]
    seed: Annotated[int, Option(COMPARING, values.whole(0),
        "Their seed", default=0)]


class VideoOptions(
    RunOptions, NoLabelsOption, ClassOption, RowOptions, FiltersOption, ThresholdsOption,
    AlarmOptions, ScopeOption, GuaranteeOptions, total=False,
):
    max_per_hour: Annotated[float | None, Option(BUDGET, AMOUNT,
        "Choose the conf and rule for at most X false events an hour; with `thresholds=`, a gate")]


class MineOptions(ImageRunOptions, AlarmOptions, total=False):
    train: Annotated[PathLike | None, Option(MINING, values.path("DATA"),
        "The data.yaml of the training set that mined images are added to (default: that of the "
        "weights' run folder, or else DATA)")]
    top: Annotated[int, Option(MINING, COUNT,
        "The most images to take", default=500)]
    per_group: Annotated[int | None, Option(MINING, COUNT,
        "The most from one group of `group_by=` (default: 5), or from one clip")]
    trust_labels: Annotated[bool, Option(MINING, SWITCH,
        "Also take images that may hold an unlabelled object")]
    whole_split: Annotated[bool, Option(MINING, SWITCH,
        "Copy every image, with the labels that `review=` corrects")]


class WatchOptions(ClassOption, FalseAlarmLimits, IouOption, total=False):
    select: Annotated[bool, Option(None, SWITCH,
        "Let best.pt and early stopping follow the recall at the budget")]


class CommandOptions(TypedDict, total=False):
    """Only the command line has these, and the two below."""

    as_json: Annotated[bool, Option(OUTPUT, SWITCH,
        "Print one JSON document", flag="--json")]
    config: Annotated[str | None, Option(OUTPUT, values.path("FILE", is_input=False),
        "YAML with these options as keys; flags win")]


class ReportOptions(CommandOptions, total=False):
    out: Annotated[str | None, Option(OUTPUT, values.path("DIR", is_input=False),
        "Write the report, JSON, tables and plots here")]
    markdown: Annotated[bool, Option(OUTPUT, SWITCH,
        "Print Markdown, for a pull-request comment")]


class DestinationOptions(CommandOptions, total=False):
    out: Annotated[str | None, Option(OUTPUT, values.path("PATH", is_input=False),
        "What to write: a .parquet file of predictions, or a new folder for mined images")]
# fmt: on


class Options(EvaluateOptions, StrideOption, total=False):
    """The keywords that say how labels and predictions are read, run, joined and matched."""


class PredictionOptions(BoxOptions, PredFormatOptions, total=False):
    """What the readers of predictions need."""


class InferenceOptions(WeightsOptions, StrideOption, total=False):
    """What running weights needs."""


class ScoringOptions(BoxOptions, IouOption, RateOptions, total=False):
    """What matching and counting need."""


@cache
def options_in(*groups: Any) -> dict[str, Option]:
    """The rows of some of the dicts above, by keyword."""
    return {
        name: get_args(hint)[1] for group in groups for name, hint in group.__annotations__.items()
    }


def in_sections(*groups: Any) -> list[tuple[str, Option]]:
    order = [*SECTIONS, None]
    return sorted(options_in(*groups).items(), key=lambda row: order.index(row[1].section))


def checked(given: Mapping[str, Any], group: type[G]) -> G:
    """All of a group's options: converted where they are given, and otherwise their defaults."""
    rows = options_in(group).items()
    return cast(G, {name: option.checked(name, given.get(name)) for name, option in rows})


def given_among(options: Mapping[str, Any], *keywords: str) -> list[str]:
    return [name for name in keywords if options[name] != EVERY_OPTION[name].unset]


def needs_shapes(options: BoxOptions) -> bool:
    """Whether outlines and masks are to be read, beside their enclosing boxes."""
    return options["match"] != "box" or "keep_outlines" in options


def wanted_classes(options: ClassOption) -> tuple[Class, ...]:
    """Once checked, even a lone class is in a tuple."""
    return cast(tuple[Class, ...], options["classes"])


def named_columns(options: RowOptions) -> Sequence[tuple[str, str]]:
    """Once checked, each role is paired with its header or its number."""
    return cast(Sequence[tuple[str, str]], options["column"])


def flag_of(name: str, option: Option) -> str:
    return option.flag or "--" + name.replace("_", "-")


EVERY_OPTION = options_in(
    Options, ChooseOptions, CompareOptions, VideoOptions, MineOptions, ReportOptions
)
