"""How faces are found, followed and told apart. The values were chosen on broadcast video and on GRID."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackingOptions:
    # Time between searches for faces: while one is missing, while there is none, and while all is well.
    search_while_missing_s: float = 0.16
    search_while_empty_s: float = 0.4
    search_while_tracking_s: float = 0.8

    # Correlations of the eyes and nose with their last measurement. Above the first, the face has only moved
    # across the picture; above the second, it is at rest.
    min_rigid_match: float = 0.9
    min_rest_match: float = 0.96
    # A larger fall in that correlation from one frame to the next may be a cut.
    max_match_drop: float = 0.04
    # The correlation above which lips have not moved.
    min_lips_match: float = 0.96
    # A head that has moved further has probably turned too, so its landmarks are found again.
    max_shift_eye_distances: float = 0.25

    # A lost face is bridged for this long; and for this long while its head can be followed, as in a turn.
    max_gap_s: float = 0.5
    max_turn_s: float = 2.0
    # A head's shape correlates at least this well from one frame to the next, unless there is a cut.
    min_continuity: float = 0.8

    # The likeness that shows two views to be of one person. Different people in one studio reached 0.75.
    min_likeness: float = 0.79
    # What each 8-bit level of difference in colour takes from a likeness.
    colour_penalty_per_level: float = 0.005
    # A turn keeps a head's colours and a change of light its shape. One that keeps neither is another's.
    min_shape_match: float = 0.6
    max_colour_levels: float = 14.0
    # Where the whole scene correlates less than this, the camera has moved or one shot dissolves into the
    # next, and a head needs this likeness. Different people in different scenes reached 0.67.
    min_scene_match: float = 0.45
    min_likeness_in_motion: float = 0.68
    # Both are judged by views at least this old.
    dissolve_s: float = 1.0
    # Time between views of a steady face. One that is more like an earlier view than this is not kept.
    view_interval_s: float = 0.45
    max_view_likeness: float = 0.92
    # Views kept of a person, and people kept in mind. Whoever has been away longest is forgotten first.
    max_views: int = 16
    max_people: int = 128

    # A stranger who is seen for less time than this takes no number.
    min_track_s: float = 0.3
    # Nor, until it moves, does a face that is smaller than this share of the largest, such as a poster's.
    min_still_face_share: float = 0.7

    # In a file, pictures are held this long beyond the smoothing, so that newcomers can be traced back.
    hindsight_s: float = 0.3
    # Live, landmarks are averaged over no more than this.
    max_live_smoothing_s: float = 0.16
