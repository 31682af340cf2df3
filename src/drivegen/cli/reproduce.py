"""`drivegen reproduce`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from drivegen.cli import options
from drivegen.cli.train import Checkpointing, Depth, Width
from drivegen.progress import say


def reproduce(
    waymo: Annotated[Path, Argument(help="A Waymo Open folder, v2 (parquet) or v1 (TFRecord).")],
    out: Annotated[Path, Option(help="Gets the dataset, models, samples and report.")],
    preset: Annotated[Literal["paper", "fast"], Option(help="The model to train.")] = "paper",
    scale: Annotated[
        float, Option(help="Multiplies the training iterations and the DDPM steps.")
    ] = 1.0,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the plan, time and disk, and write nothing.")
    ] = False,
    size: Annotated[int, Option(help="Frames are stretched to this square.")] = 128,
    frames: options.TotalFrames = 175,
    observe: options.Observe = 40,
    train_videos: Annotated[
        int | None, Option(min=1, help="For each camera.", show_default="36, or what there is")
    ] = None,
    test_videos: Annotated[
        int | None, Option(min=1, help="For each camera.", show_default="10, or that share")
    ] = None,
    init: Annotated[str | None, Option(help="A model for the first camera to start from.")] = None,
    width: Width = None,
    depth: Depth = None,
    checkpointing: Checkpointing = False,
    seed: Annotated[int, Option(min=0, help="Of the split, the training and the samples.")] = 0,
    solver: Annotated[
        str | None, Option(help="The paper preset's: ddpm, ddim or dpm++.", show_default="ddpm")
    ] = None,
    steps: Annotated[
        int | None, Option(min=1, help="Network calls for each stage.", show_default="ddpm's 1000")
    ] = None,
    features: Annotated[
        Literal["i3d", "vjepa2"], Option(help="The network behind the Fréchet distance.")
    ] = "i3d",
    i3d_weights: Annotated[
        Path | None,
        Option(exists=True, help="A TorchScript I3D that you trust.", show_default="from the hub"),
    ] = None,
    vlm: Annotated[
        str | None, Option(help="A VLM by hub name or folder.", show_default="EILEV")
    ] = None,
    examples: Annotated[
        Path | None,
        Option(help="A table of `clip` and `sentence`.", show_default="from Waymo's labels"),
    ] = None,
    narrated: Annotated[int, Option(min=0, help="Clips to narrate for each camera.")] = 2,
) -> None:
    """Run the whole paper and report its tables beside ours. The same command resumes it."""
    from drivegen import metrics
    from drivegen.workflows import reproduce as workflow

    shape = {"width": width, "depth": depth}
    settings = workflow.Settings(
        preset=preset,
        scale=scale,
        init=init,
        config={name: value for name, value in shape.items() if value is not None},
        checkpointing=checkpointing,
        seed=seed,
        size=size,
        frames=frames,
        observe=observe,
        train_videos=train_videos,
        test_videos=test_videos,
        solver=solver,
        steps=steps,
        scoring=metrics.Options(features=features, i3d_weights=i3d_weights),
        vlm=vlm or workflow.Settings.vlm,
        examples=examples,
        narrated=narrated,
    )
    plan = workflow.make_plan(waymo, settings)
    if dry_run:
        print(workflow.forecast(plan))
        return
    say(workflow.forecast(plan) + "\n")
    for what, why in workflow.reproduce(plan, out).left_out.items():
        say(f"Left out: {what}. {why}")
    say(f"Report: {out / 'report.html'}")
