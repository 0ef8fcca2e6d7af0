"""The words of every note and reason.

A template is a format string over the note's facts, with the further formats of `_Formatter`. It
names options as Python does, in backticks, which the command line shows as flags.
"""

from __future__ import annotations

from string import Formatter
from typing import Any

from fpeval.core.notes import Code, Note
from fpeval.core.text import counted, some
from fpeval.count.metrics import METRICS
from fpeval.present.blocks import budget_text, metric_text
from fpeval.present.spelling import option, spelled


def worded(note: Note) -> str:
    return _Formatter().format(spelled(TEMPLATES[note.code]), **note.facts)


class _Formatter(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        kind, _, argument = format_spec.partition(" ")
        match kind:
            case "#":
                return counted(value, argument)
            case "some":
                return some(value, int(argument or 3))
            case "quoted":
                return some(map(repr, value), int(argument or 3))
            case "confs":
                return " and ".join(f"{conf:g}" for conf in value)
            case "then":
                return f" {value}" if value else ""
            case "target":
                return value or "any target class"
            case "option":
                return option(value)
            case "title":
                return METRICS[value].title
            case "as":
                return metric_text(argument, value)
            case "level":
                return f"{100 * value:g}%"
            case "limits":
                return budget_text(value)
        return format(value, format_spec)


TEMPLATES: dict[Code, str] = {
    # ImageOutcome labels
    "true_sizes": "{images:# image} differ from their stated size; took their own.",
    "true_sizes_and_boxes": (
        "{images:# image} differ from their stated size; took their own, and scaled their boxes to "
        "it."
    ),
    "labels_list_the_images": "No images were found, so the label files are the list of images.",
    "labels_without_images": "Left out {files:# label file} with no image.",
    "stray_label_files": "Left out {count:# label file} with no image: {files:some 1}.",
    "folders_are_classes": "{folder} has no label files, so each image's class is its folder.",
    "folders_are_classes_or_negatives": (
        "{folder} has no label files, so each image's class is its folder, and those in "
        "{negative:some} are negatives."
    ),
    "folders_without_labels": (
        "No labels were found for {folders:some}; those images count as negatives."
    ),
    "unlabelled_tasks": "Left out {tasks:# task} that nobody has labelled.",
    "disputed_tasks": (
        "{tasks:# task} had several annotations: took the one marked as ground truth, or else the "
        "latest."
    ),
    "no_label_file": (
        "{absent:# image} with no label file, and {empty:,} with an empty one, count as negatives."
    ),
    "no_json_file": "{images:# image} without a JSON file count as negatives.",
    "no_xml_file": "{images:# image} without an XML file count as negatives.",
    "no_row": "{images:# image} with no row in {file} count as negatives.",
    "images_not_named": (
        "Left out {images:# image} that {file} does not name, as they may be another split's. To "
        "count an empty image, give it a row with no box."
    ),
    "repeated_labels": "Counted {rows:# repeated label row} once.",
    "repeated_images": "Counted {images:# repeated image} once.",
    "labels_have_scores": "The labels in {file} have scores. DATA comes first, then PRED.",
    "empty_labels": "Read {labels:# label} like 'empty' as negatives.",
    "empty_boxes": "Read {boxes:# box} of zeros as marking an empty image.",
    "parent_category": "Left out the unused parent category {name!r} (id 0).",
    "labels_in_fractions": "The labels' coordinates were read as fractions of the image.",
    "path_taken": "Took {written!r} of {file} to be {found}.",
    "path_moved": "{written!r} of {file} is not there; read {found} instead.",
    # ImageOutcome predictions, and running weights
    "val_output": (
        "These predictions look like `yolo val` output, which lets one box carry several classes "
        "and pads differently. To get the numbers that ship, pass the weights or `yolo predict` "
        "output."
    ),
    "predictions_in_fractions": "The predictions' coordinates were read as fractions of the image.",
    "coco_box_format": "`box_format=` serves another input; {source} was read as COCO's xywh.",
    "ran_weights": (
        "Ran {weights} on {ran:# {noun}} and took {cached:,} from the cache. To clear the cache, "
        "delete {cache}"
    ),
    "imgsz_rounded": "`imgsz=` was rounded up to {imgsz}, to fit the model's stride.",
    "awkward_weights_name": (
        "Ultralytics may open another file for the path of {weights}, or none. Rename it before "
        "you deploy it."
    ),
    "unreadable_saved": (
        "{files:# file} could not be read; evaluating needs `skip_unreadable=True`."
    ),
    # Joining
    "coco_ids": "Category ids were read as COCO's own, 1 to 90.",
    "offset_given": "Category ids in {source} were read as starting at {offset} (`class_offset=`).",
    "offset_by_zero": "Category ids in {source} were read as starting at 0 (it has an id 0).",
    "offset_by_last": (
        "Category ids in {source} were read as starting at 1 (it has an id {classes}, the number "
        "of classes)."
    ),
    "offset_by_file_names": (
        "Category ids in {source} were read as starting at 1 (it has `file_name` keys)."
    ),
    "joined_by_order": "Classes were joined by the order of the COCO categories.",
    "joined_by_id": "Images were joined by COCO id, though the ids are also other files' names.",
    "model_only_classes": "Left out classes that only the model knows: {names:some}.",
    "labels_only_classes": (
        "The model has no class {names:quoted}, so no label of that is a target."
    ),
    "single_class": (
        "The model was trained with single_cls, so every label counts as its one class, {name!r}."
    ),
    "untrained_classes": (
        "Training left out {names:quoted}, so only the other classes are targets."
    ),
    "dropped_unknown": "Dropped {detections:# detection} of {source}, which names {what}.",
    "unknown_images": "{count:# {noun}} that the dataset lacks ({names:some})",
    "unknown_classes": (
        "class ids that the dataset lacks ({ids:some}); see `pred_names=` and `class_offset=`"
    ),
    "unreadable_left_out": "Left out {count:# unreadable {noun}}.",
    "negatives_added": "Added {images:# negative} from {folder}.",
    "no_metadata_row": "{file} has no row for {images:# image}.",
    "roboflow_groups": (
        "Roboflow's copies of one photo count as one group: {groups:,} groups. `group_by='none'` "
        "turns that off."
    ),
    "ungrouped_images": "`group_by=` does not match {images:# image}; each is a group of its own.",
    "unmatched_marks": "{marks:# mark} of {file} fit no {noun} or class here.",
    "stated_length": (
        "Ultralytics stops at the length stated in {clips:some}; the rest is left out."
    ),
    "stride_assumed": (
        "Every frame was taken to be processed. If `vid_stride` was used, give `stride=`."
    ),
    "truncated": "Truncated, so only what was decoded counts: {clips:some 8}.",
    "intervals_beyond": "Left out {intervals:# interval} beyond what was decoded.",
    # Whether the inputs belong together
    "classes_displaced": (
        "Nearly all confident boxes of some classes of {source} lie on labels of another: "
        "{pairs:some}. The classes may be numbered differently."
    ),
    "class_displaced": "{predicted!r} on {labelled!r} ({boxes:,})",
    "classes_disagree": (
        "Only {agreeing} of {boxes} confident boxes of {source} that lie on a label have its "
        "class, so the classes may be numbered differently."
    ),
    "maybe_missing": "{finding}. If those were never processed, the false alarms are undercounted.",
    "silent_stretch": (
        "{source} has no prediction on {silent:# {noun}} in a row ({first} to {last}), but has on "
        "{seen:,} of the other {others:,}"
    ),
    "silent_or_loud": (
        "{source} has no prediction on {silent:# labelled image}, but {many} or more on {loud:,} "
        "of the other {others:,}"
    ),
    "silent_negatives": (
        "{source} has no prediction on any of {negatives:# negative}, though there are stray boxes "
        "on {strays:,} of the other {others:,} images"
    ),
    "silent_clips": "{source} has boxes all through its clips, but none on {clips:some}",
    "silent_end": "{source} has boxes in every frame of {clip} until they end, early",
    "negatives_pred": "`negatives_pred=`",
    # Options that cannot apply, and why
    "not_used": "{keyword:option} was not used: {why}.",
    "for_video": "it is for video",
    "for_clips": "it is for clips",
    "for_images": "it is for images",
    "for_text_predictions": "it is for text predictions",
    "for_yolo_text": "it is for YOLO text files",
    "no_boxes": "there are no boxes",
    "labels_loaded": "the labels are loaded already",
    "no_splits": "{source} has no splits to choose from",
    "labels_named": "the labels name their classes ({names:some})",
    "no_model_runs": "{source} holds saved predictions, so no model runs",
    "needs_weights": "{source} holds saved predictions, so no model runs. Pass the weights",
    "floor_recorded": "{source} records that it was saved at conf {floor:g}",
    "not_from_a_file": "the predictions are not read from a file",
    "no_category_ids": "these predictions have no category ids",
    "layout_stated": "these inputs state how their boxes are laid out",
    "classes_unordered": "{source} names each row's class, in no order",
    "no_such_column": "no table has the column {headers:quoted}",
    "filters_stored": "{source} says which filters are deployed",
    "confs_stored": "the thresholds give the confs",
    "conf_chosen": "a budget chooses the conf",
    "conf_chosen_again": "a budget says that each run's conf will be chosen again",
    "full_precision": "{weights} runs in full precision on {device}",
    "ran_on_cpu": "{weights} cannot run there, and ran on the CPU",
    "exported_size": "{weights}: it was exported for another size, {used}",
    "exported_nms": "{weights}: it runs no NMS, or has its own baked in",
    "exported_limit": "{weights}: it was exported with a limit of {used} boxes",
    "one_head": "{weights}: it has only the {used} head",
    "exported_conf": "{weights} has the conf {floor:g} baked in",
    # What is deployed
    "filters_dropped": "The filters dropped {dropped:,} of {detections:# detection}.",
    "no_such_camera": "No {noun} is from the camera {cameras:quoted}.",
    "shared_conf_used": "No budget was met for {names:some}, so the shared conf is used.",
    "review_absent": "The thresholds were chosen with `review='{file}'`, and this run has none.",
    "other_weights": "The thresholds were chosen for other weights than these.{recalls:then}",
    "recall_changed": (
        "The recall of {of} is {now:as recall} here, where the file recorded {recorded:as recall}."
    ),
    "recall_now": ("The recall of {of} is {now:as recall} here; the file recorded none."),
    "all_targets": ("all classes"),
    "other_setting": "{source} was measured at {keyword} {theirs}, but this run at {ours}.",
    "other_alarm_setting": (
        "{source} deploys the {keyword} {theirs}, but these figures are for {ours}."
    ),
    # What weakens the figures
    "conf_below_floor": (
        "conf {conf:g} is below {floor:g}, where the saved scores end, so there may be more false "
        "alarms. If the export's conf was lower, give `floor=`."
    ),
    "empirical": "`empirical=True` holds limits on the observed figures, with no guarantee.",
    "few_groups": (
        "There are only {groups} groups. Intervals need about {needed} to hold, so these carry no "
        "guarantee."
    ),
    "picked_here": "Training picked these weights on these images, which flatters them a little.",
    "test_unusable": "The test split could not be used: {error}",
    "overlap_unknown": "The images were not found, so any that are in both splits are not known.",
    "in_both_splits": "The test figures leave out {images:# image} in both splits.",
    "test_in_training": (
        "The test figures leave out {images:# image} with the bytes of a training image."
    ),
    "test_without_cameras": (
        "No test image is known to be from {cameras:quoted}, so the test figures are without "
        "those zones."
    ),
    "test_ungrouped": (
        "`group_by=` gives no groups on the test split, so its intervals take the images to be "
        "independent."
    ),
    # Why a budget is not met
    "finds_nothing": "It finds none of the {labels:,} labels of {name:target}.",
    "nothing_kept": "{metric:title} is undefined: nothing is kept.",
    "over_limit": "Its {metric:title} is {observed:as {metric}}; the limit is {limit:as {metric}}.",
    "no_bound": "Its {metric:title} is {observed:as {metric}}, but it has no bound.",
    "bound_over_limit": (
        "Its {metric:title} is {observed:as {metric}}, but its {confidence:level} bound is "
        "{bound:as {metric}}; the limit is {limit:as {metric}}."
    ),
    "below_floor": (
        "This conf is below the lowest score saved, so there may be more false alarms. If the "
        "export's conf was lower, give it with `floor=`."
    ),
    "maybe_dead": (
        "It detects nothing at all, and there are no labels, so a clean model cannot be told from "
        "a dead one. If you know that it ran and works, add `all_processed=True`."
    ),
    "no_trials": "There are no {trials}, so {metric:title} is undefined.{advice:then}",
    "too_few_groups": (
        "Too few groups for a bound to hold, so there is no guarantee: it takes about {needed} "
        "{trials}; you have {have}.{advice:then}"
    ),
    "too_few_trials": (
        "{metric:title} {limit:as {metric}} at {confidence:level} needs {needed:,} {trials}; you "
        "have {have:,}.{advice:then}"
    ),
    "too_few_independent": (
        "{metric:title} {limit:as {metric}} at {confidence:level} needs {needed:,} independent "
        "images. Neighbours behave alike here, as frames do, so your {have:,} are worth about "
        "{worth:,.0f}."
    ),
    "all_trials": "{noun}",
    "trials_with": "{noun} with {name:target}",
    "trials_without": "{noun} without {name:target}",
    "add_negatives": "Add some with `negatives=DIR`, or limit false boxes with `max_fppi=`.",
    "add_same_sources": "For more images from these same groups, add `same_sources=True`.",
    "perfect_limit": (
        "No amount of data can show a {metric:title} of {limit:g}; see `empirical=True`."
    ),
    "recall_out_of_reach": (
        "No conf at or above the floor gives this recall: the model finds at most {found:,} of "
        "{labels:,} ({recall:as recall}), so more images would not help."
    ),
    "every_conf_finds_nothing": (
        "Every conf with {budget:limits} finds none of the {labels:,} labels of {name:target}."
    ),
    "no_conf_meets": "No conf at or above the floor gives {budget:limits}, even on these images.",
    "more_would_show": (
        "These images meet {budget:limits} but are too few to show it at {confidence:level}. About "
        "{growth:g} times as many, at the same rates, would.{advice:then}"
    ),
    "more_would_not_show": (
        "These images meet {budget:limits} but are too few to show it at {confidence:level}. Not "
        "even {growth:g} times as many, at the same rates, would.{advice:then}"
    ),
    "all_trained_on": "Every image is also a training image, so these figures carry no guarantee.",
    "filters_tuned_here": (
        "These filters were suggested on these very images, so there is no guarantee on them. Use "
        "another split."
    ),
    "split_mined": (
        "`mine` took {images:# image} with false alarms from this split into training, so the "
        "rest would flatter the model. Use another split."
    ),
    # The same, for video
    "alarm_stuck": "The alarm stays on for longer than the budget's events would at a minute each.",
    "catches_nothing": "It catches none of the true intervals.",
    "every_conf_catches_nothing": (
        "Every conf within the budget catches none of the true intervals."
    ),
    "no_free_footage": "There is no target-free footage to measure on.",
    "zero_rate": "No amount of footage can show a rate of 0; see `empirical=True`.",
    "too_few_hours": (
        "{limit:g} an hour at {percent:.4g}% needs at least {needed:.3g} hours of target-free "
        "footage; you have {hours:.3g}."
    ),
    "more_hours_would_show": (
        "These {hours:.3g} hours meet the budget at conf {conf} but are too few to show it. About "
        "{needed:.3g} hours, at the same rate, would."
    ),
    "more_hours_would_not_show": (
        "These {hours:.3g} hours meet the budget at conf {conf} but are too few to show it. Not "
        "even {growth:,.0f} times as much, at the same rate, would."
    ),
    "other_rule_could_ship": (
        "{reason} With `cooldown={cooldown:g}` and `rule='{rule}'`, a conf could ship."
    ),
    # Comparing
    "cut_to_floor": (
        "{run} was cut at {cut:g}, as the floor of {other} is {floor:g}: runs are compared only "
        "where both have data."
    ),
    "compared_at_floor": "conf {conf:g} is below a run's floor, so they are compared at {floor:g}.",
    "filters_flattered": "These filters were suggested on these very images, which flatters them.",
    "confs_not_to_ship": (
        "Each run's conf is a point of comparison and carries no guarantee; `fpeval sweep` gives "
        "the conf to ship."
    ),
    "own_images_too": (
        "The limit on FPPI is held on the dataset's own images too, so the added negatives cannot "
        "loosen it."
    ),
    "review_evened": (
        "Some boxes have no mark yet. A verdict is given only where it would stand if all those "
        "were real."
    ),
    "neighbours_alike": (
        "Neighbouring images behave alike, so up to {effect:.1f} of them count as one. The "
        "verdicts are for more images from these same sources."
    ),
    "worse": "{run} is worse in {metric:title}{where:then}: {figures:some 4}.",
    "worse_figures": "{name} ({value:as {metric}} against {baseline:as {metric}})",
    "overall": "overall",
    "at_conf": "at conf {conf:g}",
    "at_equal_recall": "at equal recall",
    "at_equal_recall_from": "at equal recall from conf {confs:confs}",
    "run_finds_nothing": "{run} finds no label of {name}.",
    "any_class": "any class",
    "review_uneven": (
        "The runs cannot be judged until their review is even: what has no mark yet could turn the "
        "verdict. Mark the report's queue."
    ),
    "run_unjudged": "{run} cannot be judged. {why}",
    "run_censored": (
        "{run} has no data below conf {floor:g}, so the runs cannot be judged at {conf:g}. Save it "
        "with a lower floor, or give a budget."
    ),
    "classes_unjudged": "{names:quoted 4} cannot be judged: {why}.",
    "overall_unjudged": "All classes together cannot be judged: {why}.",
    "no_negatives": "no image is a negative, so there is no FPR to hold equal. Use `max_fppi=`",
    "no_joint_negatives": (
        "no image is a negative, so there is no FPR to hold equal. Use `max_fppi=`, or judge the "
        "classes with `scope='each'`"
    ),
    "no_labels": "there are no labels, so no recall to compare. Leave the budget out",
    "groups_too_few": "there are too few groups; it takes about {needed}, or `same_sources=True`",
    # Mining, and the report
    "no_false_positive": "There is no false positive above conf {conf:g}, so nothing was written.",
    "no_false_event": "There is no false event, so nothing was written.",
    "split_spoilt": "A model trained on these can no longer be judged on {split}.",
    "no_training_set": (
        "Trained on these alone, a model forgets its objects. Add {folder} to the `train:` list "
        "of your training set, or mine again with `train='DATA'` and a new `out=`."
    ),
    "crowds_left_out": "Left out {images:# image} with crowds, which YOLO cannot label.",
    "images_not_found": (
        "The images were not found, so the report has no pictures. Give their folder with "
        "`images=`."
    ),
    "cannot_draw": "The report has no pictures, as {error}",
}
