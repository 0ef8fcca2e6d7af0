"""Notes and reasons, as a code and its facts. `present/wording.py` has the words for each code."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import Any, Literal

# fmt: off
Code = Literal[
    # Reading labels
    "true_sizes", "true_sizes_and_boxes", "labels_list_the_images", "labels_without_images",
    "stray_label_files", "folders_are_classes", "folders_are_classes_or_negatives",
    "folders_without_labels", "unlabelled_tasks", "disputed_tasks", "no_label_file", "no_json_file",
    "no_xml_file", "no_row", "images_not_named", "repeated_labels", "repeated_images",
    "labels_have_scores", "empty_labels", "empty_boxes", "parent_category", "labels_in_fractions",
    "path_taken", "path_moved",
    # Reading predictions, and running weights
    "val_output", "predictions_in_fractions", "coco_box_format", "ran_weights", "imgsz_rounded",
    "awkward_weights_name", "unreadable_saved",
    # Joining
    "coco_ids", "offset_given", "offset_by_zero", "offset_by_last", "offset_by_file_names",
    "joined_by_order", "joined_by_id", "model_only_classes", "labels_only_classes", "single_class",
    "untrained_classes", "dropped_unknown", "unknown_images", "unknown_classes",
    "unreadable_left_out", "negatives_added", "no_metadata_row", "roboflow_groups",
    "ungrouped_images", "unmatched_marks", "stated_length", "stride_assumed", "truncated",
    "intervals_beyond",
    # Whether the inputs belong together
    "classes_displaced", "class_displaced", "classes_disagree", "maybe_missing", "silent_stretch",
    "silent_or_loud", "silent_negatives", "silent_clips", "silent_end", "negatives_pred",
    # Options that cannot apply, and why
    "not_used", "for_video", "for_clips", "for_images", "for_text_predictions", "for_yolo_text",
    "no_boxes", "labels_loaded", "no_splits", "labels_named", "no_model_runs", "needs_weights",
    "floor_recorded", "not_from_a_file", "no_category_ids", "layout_stated", "classes_unordered",
    "no_such_column", "filters_stored", "confs_stored", "conf_chosen", "conf_chosen_again",
    "full_precision", "ran_on_cpu", "exported_size", "exported_nms", "exported_limit", "one_head",
    "exported_conf",
    # What is deployed
    "filters_dropped", "no_such_camera", "shared_conf_used", "review_absent", "other_weights",
    "recall_changed", "recall_now", "all_targets", "other_setting", "other_alarm_setting",
    # What weakens the figures
    "conf_below_floor", "empirical", "few_groups", "picked_here", "test_unusable",
    "overlap_unknown", "in_both_splits", "test_in_training", "test_without_cameras",
    "test_ungrouped",
    # Why a budget is not met
    "finds_nothing", "nothing_kept", "over_limit", "no_bound", "bound_over_limit", "below_floor",
    "maybe_dead", "no_trials", "too_few_groups", "too_few_trials", "too_few_independent",
    "all_trials", "trials_with", "trials_without", "add_negatives", "add_same_sources",
    "perfect_limit", "recall_out_of_reach", "every_conf_finds_nothing", "no_conf_meets",
    "more_would_show", "more_would_not_show", "all_trained_on", "filters_tuned_here", "split_mined",
    # The same, for video
    "alarm_stuck", "catches_nothing", "every_conf_catches_nothing", "no_free_footage", "zero_rate",
    "too_few_hours", "more_hours_would_show", "more_hours_would_not_show", "other_rule_could_ship",
    # Comparing
    "cut_to_floor", "compared_at_floor", "filters_flattered", "confs_not_to_ship", "own_images_too",
    "review_evened", "neighbours_alike", "worse", "worse_figures", "overall", "at_conf",
    "at_equal_recall", "at_equal_recall_from", "run_finds_nothing", "any_class", "review_uneven",
    "run_unjudged", "run_censored", "classes_unjudged", "overall_unjudged", "no_negatives",
    "no_joint_negatives", "no_labels", "groups_too_few",
    # Mining, and the report
    "no_false_positive", "no_false_event", "split_spoilt", "no_training_set", "crowds_left_out",
    "images_not_found", "cannot_draw",
]
# fmt: on


class Note:
    """A fact may be another note. Code that asks about a note reads its `code`, not its words."""

    def __init__(self, code: Code, **facts: Any) -> None:
        self.code = code
        self.facts = facts

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Note) and (self.code, self.facts) == (other.code, other.facts)

    def __hash__(self) -> int:
        return hash(self.code)

    def __repr__(self) -> str:
        return f"Note({self.code!r}, **{self.facts!r})"

    def __str__(self) -> str:
        """The one call against the flow, since an error at any stage may hold a note."""
        words: str = resolve_name("fpeval.present.wording:worded")(self)
        return words
