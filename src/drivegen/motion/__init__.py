"""Motion measured from frames: optical flow, and the car's own movement within it."""

from drivegen.motion.ego import EgoMotion, ego_motion, fit_ego_motion, travel_field
from drivegen.motion.flow import Flow, consensus, optical_flow, pixel_grid, steady_flow, warp

__all__ = [
    "EgoMotion",
    "Flow",
    "consensus",
    "ego_motion",
    "fit_ego_motion",
    "optical_flow",
    "pixel_grid",
    "steady_flow",
    "travel_field",
    "warp",
]
