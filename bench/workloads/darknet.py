"""Darknet's own kernels in training YOLOv3; it leaves the products to cuBLAS.

Shapes are from cfg/yolov3.cfg and cfg/yolov3-tiny.cfg. The launches follow the host function beside
each kernel in src/, always with blocks of 512 threads.
"""

from collections.abc import Iterator

import numpy as np

from .model import (
    Array,
    Data,
    Launch,
    Output,
    Problem,
    Random,
    Size,
    Workload,
    blank,
    blocks_for,
    each,
    f32,
    f64,
    i32,
    uniform,
)

BLOCK = 512
WINDOW = 3


def convolution_shape(size: Size) -> tuple[int, int]:
    """The channels and the side of one image, at the input of a 3 by 3 convolution in the third stage."""
    return size.pick((5, 19), (128, 76), (256, 38))


def windows(padded: Data) -> Iterator[Data]:
    """For each place in the window, the view of the padded image that it sees."""
    side = padded.shape[1] - 2
    for row, column in np.ndindex(WINDOW, WINDOW):
        yield padded[:, row : row + side, column : column + side]


def column_launch(kernel: str, image: Array, source: Array, target: Array) -> Launch:
    side, padding, stride = image.data.shape[1], 1, 1
    sizes = each(i32, [side, side, WINDOW, padding, stride, side, side])
    return Launch(
        kernel, blocks_for(image.data.size, BLOCK), BLOCK, [i32(image.data.size), source, *sizes, target]
    )


def image_to_columns(size: Size, random: Random) -> Problem:
    channels, side = convolution_shape(size)
    image = Array("image", uniform(random, (channels, side, side)))
    columns = blank("columns", (channels, WINDOW**2, side, side))

    def reference() -> Data:
        return np.stack(list(windows(np.pad(image.data, [(0, 0), (1, 1), (1, 1)]))), 1)

    return Problem([column_launch("im2col_gpu_kernel", image, image, columns)], [Output(columns, reference)])


def columns_to_image(size: Size, random: Random) -> Problem:
    channels, side = convolution_shape(size)
    image = Array("image", uniform(random, (channels, side, side)))
    columns = Array("columns", uniform(random, (channels, WINDOW**2, side, side)))

    def reference() -> Data:
        sums = np.zeros((channels, side + 2, side + 2))
        for place, window in enumerate(windows(sums)):
            window += columns.data[:, place]
        return image.data + sums[:, 1:-1, 1:-1]

    return Problem(
        [column_launch("col2im_gpu_kernel", image, columns, image)], [Output(image, reference, 1e-6)]
    )


def max_pool(size: Size, random: Random) -> Problem:
    """The third pooling layer of the tiny network."""
    batch, channels, side = size.pick((2, 5, 26), (32, 64, 104), (32, 128, 52))
    x = Array("x", uniform(random, (batch, channels, side, side)))
    shape = (batch, channels, side // 2, side // 2)
    maxima, places = blank("maxima", shape), blank("places", shape, i32)
    n, stride, window, padding = maxima.data.size, 2, 2, 1
    arguments = [*each(i32, [n, side, side, channels, stride, window, padding]), x, maxima, places]

    def best_places() -> Data:
        indices = np.arange(x.data.size, dtype=i32).reshape(x.data.shape)
        candidates = np.stack([indices[..., row::2, column::2] for row, column in np.ndindex(2, 2)])
        best: Data = np.choose(x.data.take(candidates).argmax(0), candidates)
        return best

    launch = Launch("forward_maxpool_layer_kernel", blocks_for(n, BLOCK), BLOCK, arguments)
    return Problem(
        [launch], [Output(maxima, lambda: x.data.take(best_places())), Output(places, best_places)]
    )


def batch_norm(size: Size, random: Random) -> Problem:
    """The statistics and the normalisation in `forward_batchnorm_layer_gpu`, in the third stage."""
    batch, filters, pixels = size.pick((2, 5, 38 * 38), (4, 256, 76 * 76), (4, 512, 38 * 38))
    x = Array("x", random.standard_normal((batch, filters, pixels), f32) + uniform(random, (filters, 1)))
    # They hold the last batch's figures, so that a run of sampled blocks divides by ordinary numbers.
    mean, variance = (
        Array("mean", uniform(random, filters)),
        Array("variance", uniform(random, filters, 0.9, 1.1)),
    )
    sizes, n = each(i32, [batch, filters, pixels]), x.data.size
    launches = [
        Launch("fast_mean_kernel", filters, BLOCK, [x, *sizes, mean]),
        Launch("fast_variance_kernel", filters, BLOCK, [x, mean, *sizes, variance]),
        Launch("normalize_kernel", blocks_for(n, BLOCK), BLOCK, [i32(n), x, mean, variance, *sizes]),
    ]

    def reference() -> Data:
        centred = x.data - x.data.mean((0, 2), f64, keepdims=True)
        normal: Data = centred / np.sqrt(centred.var((0, 2), ddof=1, keepdims=True) + 1e-5)
        return normal

    return Problem(launches, [Output(x, reference, 1e-5)])


WORKLOADS = [
    Workload("darknet_im2col", "Darknet", "apps/darknet_im2col", image_to_columns),
    Workload("darknet_col2im", "Darknet", "apps/darknet_col2im", columns_to_image),
    Workload("darknet_max_pool", "Darknet", "apps/darknet_maxpool", max_pool),
    Workload("darknet_batch_norm", "Darknet", "apps/darknet_blas", batch_norm),
]
