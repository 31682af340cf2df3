"""What Fu et al., "DriveGenVLM" (IEEE IAVVC 2024), did and reported."""

SIZE, FPS, FRAMES, OBSERVED = 128, 10.0, 175, 40
TRAIN_VIDEOS, TEST_VIDEOS = 36, 10  # for each camera
SOLVER, SAMPLING_STEPS = "ddpm", 1000
VLM = "kpyu/eilev-blip2-opt-2.7b"

# In the order of training: each camera starts from the one before.
ITERATIONS = {"front": 200_000, "front-right": 150_000, "front-left": 100_000}
GPU_HOURS = {"front": 48, "front-right": 36, "front-left": 24}  # on one NVIDIA L4
CAMERAS = tuple(ITERATIONS)

SCHEMES = ("hierarchy-2", "autoreg", "adaptive-hierarchy-2")
FVD = {
    "front": dict(zip(SCHEMES, (1489.0, 1266.4, 1174.6), strict=True)),
    "front-right": dict(zip(SCHEMES, (1214.7, 1338.2, 1122.2), strict=True)),
    "front-left": dict(zip(SCHEMES, (1295.7, 1401.8, 812.4), strict=True)),
}
