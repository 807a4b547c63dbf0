import numpy as np
import pytest
import torch
from torch import nn

from lipread.models.export.onnx_graph import write_graph
from lipread.models.export.winograd import rewrite_convolutions
from lipread.runtime.onnx_session import open_session


@pytest.mark.parametrize(
    ("size", "kernel", "options", "gains"),
    [
        *(((side, side), 3, {}, True) for side in (3, 4, 6, 7, 11, 14, 22)),
        ((5, 9), 3, {"bias": False}, True),
        ((16, 32), 5, {}, True),
        ((7, 3), 5, {}, True),
        ((1, 6), 5, {}, True),
        ((64, 64), 3, {}, False),
        ((6, 6), 1, {}, False),
        ((6, 6), 3, {"padding": 0}, False),
        ((6, 6), 3, {"stride": 2}, False),
        ((6, 6), 3, {"groups": 2}, False),
        ((6, 6), 3, {"dilation": 2}, False),
    ],
)
@torch.no_grad()
def test_a_rewritten_convolution_gives_the_same_maps(tmp_path, size, kernel, options, gains):
    torch.manual_seed(0)
    conv = nn.Conv2d(128, 64, kernel, **{"padding": kernel // 2} | options)
    maps, path = torch.randn(3, 128, *size), tmp_path / "c.onnx"
    write_graph(conv, conv, {"maps": maps[:2]}, ["output"], path)
    assert rewrite_convolutions(path) == gains
    np.testing.assert_allclose(
        open_session(path, 1).run(None, {"maps": maps.numpy()})[0], conv(maps), atol=1e-4
    )
