"""How faces are found, followed and told apart. The values were chosen on broadcast video and on GRID."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackingOptions:
    """The thresholds of face tracking, which `PipelineOptions` takes as `tracking`."""

    # Time between searches for faces: while one is lost, while there is none, and while all is well.
    search_while_missing_s: float = 0.16
    search_while_empty_s: float = 0.4
    search_while_tracking_s: float = 0.8
    # Time between searches for sideways and very near faces: with a face in view, and with none.
    last_resort_while_tracking_s: float = 20.0
    last_resort_while_empty_s: float = 1.5
    # A newcomer changes this share of a square whose side is this share of the view. Swaying does not.
    min_changed_share: float = 0.6
    min_face_share: float = 0.04
    # Hair and shoulders change thin strips. Among them that side is this share of their face's, until a view
    # has rested for `max_rest_s`.
    min_neighbour_share: float = 0.2
    max_rest_s: float = 5.0
    # The detector gives some clear faces less than a half, but also takes a few that are upside down for
    # upright at such scores. So the lower one holds only once a face has shown which way is up.
    min_detection_score: float = 0.5
    min_upright_detection_score: float = 0.3
    # Tiles go down to this side, in which a readable face is large enough to find.
    min_tile_px: int = 480
    # While a face is in view, tiles and turned views are searched no more often than this, on average.
    searches_per_s: float = 2.5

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

    # The likeness that shows two views to be of one person, or a head to go on from one frame to the next.
    # Of 2,225 pairs of strangers, the most alike reached 0.67, and 0.75 in black and white.
    min_likeness: float = 0.76
    # A jolt, as in video that is cropped to the face, changes a head's outline but hardly the face within
    # it, or the colours of hair and skin. This is the mean of those two matches. 3 in 1,081 strangers pass.
    min_jolt_match: float = 0.885
    # A head that is followed without a break may turn and change its light, until it is as unlike as this.
    min_likeness_followed: float = 0.1
    # That is judged by views at least this old.
    trial_s: float = 1.0
    # A dissolve is looked for over this long. Of the change in a head, a mix of the first and last pictures
    # leaves less than the first share, and optical flow more than the second.
    dissolve_window_s: float = 0.32
    max_dissolve_residue: float = 0.28
    min_dissolve_unexplained: float = 0.7
    # Time between views of a steady face.
    view_interval_s: float = 0.45
    # Views kept of a person, and people kept in mind. Whoever has been away longest is forgotten first.
    max_views: int = 16
    max_people: int = 128

    # A stranger who is seen for less time than this takes no number.
    min_track_s: float = 0.4
    # Nor, until it moves, does a face that is smaller than this share of the largest, such as a poster's.
    min_still_face_share: float = 0.7

    # In a file, pictures are held this long beyond the smoothing, so that newcomers can be traced back.
    hindsight_s: float = 0.3
    # Live, landmarks are averaged over no more than this.
    max_live_smoothing_s: float = 0.16
