import numpy as np
import pytest
import torch
from torch import nn

from lipread.models.export.onnx_graph import write_graph
from lipread.models.export.winograd import rewrite_convolutions
from lipread.runtime.onnx_session import open_session


@pytest.mark.parametrize(
    ("side", "options", "gains"),
    [
        *((side, {}, True) for side in (3, 4, 6, 7, 11, 14)),
        (5, {"bias": False}, True),
        (2, {}, False),
        (22, {}, False),
        (6, {"stride": 2}, False),
        (6, {"groups": 2}, False),
        (6, {"dilation": 2}, False),
    ],
)
@torch.no_grad()
def test_a_rewritten_convolution_gives_the_same_maps(tmp_path, side, options, gains):
    torch.manual_seed(side)
    conv, maps, path = (
        nn.Conv2d(128, 6, 3, padding=1, **options),
        torch.randn(3, 128, side, side),
        tmp_path / "c.onnx",
    )
    write_graph(conv, conv, {"maps": maps[:2]}, ["output"], path)
    assert rewrite_convolutions(path) == gains
    np.testing.assert_allclose(
        open_session(path, 1).run(None, {"maps": maps.numpy()})[0], conv(maps), atol=3e-5
    )
