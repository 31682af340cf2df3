import pytest
import safetensors.torch
import torch
import torch.nn.functional as F

from drivegen.models import load_model, new_model
from drivegen.models.paper.kernels import group_norm


@pytest.fixture(scope="module")
def model(shared):
    return load_model(shared / "reference/fdm/tiny_checkpoint.pt", torch.device("cpu"))


@pytest.fixture(scope="module")
def io(shared):
    return safetensors.torch.load_file(shared / "reference/fdm/tiny_io.safetensors")


@pytest.fixture(scope="module")
def inputs(io):
    frames = torch.where(io["is_given"][..., None, None, None], io["clean"], io["noisy"])
    return frames, io["is_given"], io["frame_indices"], io["t"].float()


@pytest.fixture(autouse=True)
def no_grad():
    with torch.no_grad():
        yield


def error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


def test_noise_mean_and_variance_match_the_original(model, io, inputs):
    noise = model.unet(*inputs)
    torch.testing.assert_close(noise, io["predicted_noise"], atol=1e-4, rtol=0)
    for video, t in enumerate(io["t"].tolist()):
        x = io["noisy"][video]
        clean = model.diffusion.clean_estimate(x, noise[video], t)
        mean, variance = model.diffusion.posterior(x, clean, t, t - 1)
        torch.testing.assert_close(mean, io["step_mean"][video], atol=1e-4, rtol=0)
        assert variance == pytest.approx(io["step_variance"][video].item(), rel=1e-5)


@pytest.mark.parametrize("videos", [slice(0, 2), slice(1, 2)])
def test_the_sampling_path_matches_the_original(model, io, inputs, videos):
    network = model.unet.for_sampling(torch.float32)
    noise = network(*(part[videos] for part in inputs), wanted=3, cached=4 * 32**3)
    torch.testing.assert_close(noise, io["predicted_noise"][videos, :3], atol=1e-4, rtol=0)


def test_bf16_stays_close_and_leaves_the_model_alone(model, io, inputs):
    with torch.autocast("cpu", torch.bfloat16):
        noise = model.unet.for_sampling(torch.bfloat16)(*(part[:1] for part in inputs))
    assert 0 < error(noise, io["predicted_noise"][:1]) < 0.03
    assert all(p.dtype == torch.float32 and p.is_contiguous() for p in model.parameters())
    assert all(p.requires_grad for p in model.parameters())


def test_padding_is_not_attended_to(model, inputs):
    frames, is_given, indices, t = (part[:1] for part in inputs)
    is_padding = torch.arange(6)[None] >= 4
    moved = indices + 50 * is_padding  # positions act through attention alone
    first, second = (
        model.unet(frames, is_given, at, t, is_padding=is_padding) for at in (indices, moved)
    )
    torch.testing.assert_close(first, second, atol=1e-5, rtol=0)
    unmasked = [model.unet(frames, is_given, at, t) for at in (indices, moved)]
    assert error(*unmasked) > 1e-3


def test_the_preset_has_the_papers_size():
    with torch.device("meta"):
        model = new_model("paper")
    assert round(sum(p.numel() for p in model.parameters()) / 1e6, 1) == 80.4


@pytest.mark.parametrize(
    "config",
    [
        {"size": 64, "res_blocks": 2},
        {"size": 32, "attention_sizes": []},
        {"size": 32, "attention_sizes": [32]},
    ],
)
def test_other_shapes_give_the_same_leading_frames_either_way(config):
    torch.manual_seed(0)
    network = new_model("paper", channels=32, **config).unet
    for parameter in network.parameters():
        parameter.add_(0.02 * torch.randn_like(parameter))
    frames = torch.randn(1, 2, 3, config["size"], config["size"])
    inputs = frames, torch.tensor([[False, True]]), torch.tensor([[5, 2]]), torch.tensor([300.0])
    whole, leading = network(*inputs, cached=None), network(*inputs, wanted=1, cached=1)
    torch.testing.assert_close(leading, whole[:, :1], atol=1e-4, rtol=0)


@pytest.mark.parametrize("shape", [(2, 32, 32, 32), (5, 96, 6, 1)])
def test_the_bf16_group_norm_has_the_gradients_of_pytorchs(shape):
    torch.manual_seed(0)
    x = (torch.randn(shape) + 0.5).bfloat16()
    grad = (x + torch.randn(shape) + 1).bfloat16()  # so that every term of the gradient matters
    weight, bias = torch.randn(2, shape[1])

    def gradients(norm, x):
        leaves = [leaf.clone().requires_grad_() for leaf in (x, weight, bias)]
        with torch.enable_grad():
            y = norm(leaves[0], 32, *leaves[1:])
            return y, *torch.autograd.grad(y, leaves, grad.to(y.dtype))

    exact = gradients(F.group_norm, x.float())
    for found, expected in zip(gradients(group_norm, x), exact, strict=True):
        assert error(found, expected) < 0.02
