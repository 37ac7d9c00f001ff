import numpy as np
import pytest
import tensorflow as tf

from mo_ext.testing import assert_converts, convert_function

raw = tf.raw_ops
RNG = np.random.default_rng(0)
GRIDS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
IMAGES = tf.TensorSpec([None, None, None, 2])


def uniform(*shape):
    return RNG.random(shape, "float32")


@pytest.mark.parametrize(
    "op", ["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"]
)
def test_resize(op):
    def resized(x, size):
        grids = GRIDS[:2] if op == "ResizeArea" else GRIDS
        return [getattr(raw, op)(images=x, size=size, **grid) for grid in grids]

    assert_converts(lambda x: resized(x, [14, 3]), x=uniform(2, 6, 7, 2))
    model = convert_function(resized, x=IMAGES, size=tf.TensorSpec([2], tf.int32))
    for old, new in [((5, 9), (1, 1)), ((1, 1), (3, 4)), ((26, 14), (22, 46)), ((2, 40), (82, 6))]:
        model.assert_matches_tensorflow(x=uniform(1, *old, 2), size=new)
    model.assert_raises_like_tensorflow(op, x=uniform(1, 2, 2, 2), size=[0, 2])
    model.assert_matches_tensorflow(x=uniform(0, 2, 2, 2), size=[3, 3])


def test_whole_multiples_use_the_runtime_kernel():
    def resized(x):
        size = tf.shape(x)[1:3]
        return (
            raw.ResizeNearestNeighbor(images=x, size=size * [2, 4]),
            tf.image.resize(x, size * [3, 7], "nearest"),
        )

    model = convert_function(resized, x=IMAGES)
    model.assert_matches_tensorflow(x=uniform(2, 37, 50, 2))
    assert model.layer_counts["OlderInterpolate"] == 2


def test_resize_of_bytes():
    def resized(x):
        return [tf.image.resize(x, [5, 9], method) for method in ("bilinear", "nearest", "area")]

    assert_converts(resized, x=RNG.integers(0, 256, (1, 7, 4, 3), "uint8"))


@pytest.mark.parametrize(
    "kernel",
    [
        "lanczos1",
        "lanczos3",
        "lanczos5",
        "gaussian",
        "box",
        "triangle",
        "keyscubic",
        "mitchellcubic",
    ],
)
def test_scale_and_translate(kernel):
    def moved(x, scale):
        given = {"images": x, "size": [6, 11], "kernel_type": kernel}
        return (
            raw.ScaleAndTranslate(**given, scale=scale, translation=[0.7, -2.2]),
            raw.ScaleAndTranslate(**given, scale=[0.5, 2], translation=[0, 0], antialias=False),
        )

    assert_converts(moved, 5e-5, x=uniform(2, 13, 6, 2), scale=[0.37, 1.9])


def test_crop_and_resize():
    def crops(x, boxes, owners, size):
        return [
            tf.image.crop_and_resize(x, boxes, owners, size, method, extrapolation_value=-3)
            for method in ("bilinear", "nearest")
        ]

    boxes = np.concatenate([uniform(30, 4) * 1.4 - 0.2, np.maximum(uniform(30, 4), [0, 0, 1, 1])])
    feeds = {
        "x": uniform(3, 9, 14, 2),
        "boxes": np.float32(boxes),
        "owners": np.int32(np.arange(60) % 3),
    }
    assert_converts(lambda **fed: crops(**fed, size=[8, 7]), **feeds)
    vector = tf.TensorSpec([None], tf.int32)
    model = convert_function(
        crops, x=IMAGES, boxes=tf.TensorSpec([None, 4]), owners=vector, size=vector
    )
    model.assert_raises_like_tensorflow(
        "CropAndResize", **{**feeds, "owners": [3] * 60}, size=[2, 2]
    )
    model.assert_matches_tensorflow(**feeds, size=[1, 12])
    model.assert_matches_tensorflow(x=feeds["x"], boxes=[], owners=[], size=[2, 2])


def test_colours():
    def adjusted(x, amount):
        return (
            raw.RGBToHSV(images=x),
            raw.HSVToRGB(images=x),
            raw.AdjustContrastv2(images=x, contrast_factor=amount),
            [raw.AdjustHue(images=x * 255, delta=d) for d in (amount, -amount)],
            [raw.AdjustSaturation(images=x, scale=s) for s in (amount, amount * 9)],
        )

    x = uniform(2, 6, 7, 3)
    x[0] = np.round(x[0] * 2) / 2
    assert_converts(adjusted, x=x, amount=0.3)


def grid_boxes(*shape):
    """Coarse corners, so that boxes are flipped, flat, equal, or overlap by exactly a half."""
    return np.float32(RNG.integers(0, 5, (*shape, 4))) / 3 - 0.25


def suppressed(boxes, scores, most, overlap):
    given = {"boxes": boxes, "scores": scores, "max_output_size": most}
    limited = {**given, "iou_threshold": overlap, "score_threshold": 0.25}
    return (
        raw.NonMaxSuppression(**given),
        raw.NonMaxSuppressionV2(**given, iou_threshold=overlap),
        raw.NonMaxSuppressionV3(**limited),
        raw.NonMaxSuppressionV4(**limited, pad_to_max_output_size=True),
        raw.NonMaxSuppressionV5(**limited, soft_nms_sigma=0.0, pad_to_max_output_size=True),
    )


def test_suppression():
    feeds = {"boxes": grid_boxes(60), "scores": np.round(uniform(60) * 8) / 8}
    assert_converts(lambda **fed: suppressed(**fed, most=50, overlap=0.5), **feeds)
    model = convert_function(
        suppressed,
        boxes=tf.TensorSpec([None, 4]),
        scores=tf.TensorSpec([None]),
        most=tf.TensorSpec([], tf.int32),
        overlap=tf.TensorSpec([]),
    )
    for most, overlap in [(100, 0), (100, 0.25), (100, 1), (3, 0.5), (0, 0.5)]:
        model.assert_matches_tensorflow(**feeds, most=most, overlap=overlap)
    model.assert_raises_like_tensorflow("NonMaxSuppression", **feeds, most=3, overlap=2)
    model.assert_matches_tensorflow(boxes=[], scores=[], most=4, overlap=0.5)
    model.assert_matches_tensorflow(boxes=feeds["boxes"], scores=[0] * 60, most=4, overlap=0.5)


def test_soft_suppression():
    def softened(boxes, scores, sigma):
        return tf.image.non_max_suppression_with_scores(boxes, scores, 30, 0.3, 0.1, sigma)

    assert_converts(softened, boxes=uniform(50, 4), scores=uniform(50), sigma=0.4)


@pytest.mark.parametrize("count", [20, 0])
def test_suppression_with_overlaps(count):
    def chosen(overlaps, scores):
        return [
            tf.image.non_max_suppression_overlaps(overlaps, scores, n, 0.8, 0.2) for n in (3, 99)
        ]

    assert_converts(chosen, overlaps=uniform(count, count), scores=np.round(uniform(count), 1))


@pytest.mark.parametrize("sets", [1, 3])
def test_combined_suppression(sets):
    def chosen(boxes, scores):
        combined = tf.image.combined_non_max_suppression
        return (
            combined(boxes, scores, 4, 7, 0.3, 0.2),
            combined(boxes, scores, 5, 40, 0.3, 0.9, pad_per_class=True, clip_boxes=False),
            combined(boxes, scores, 5, 2, 0.3, 2.0),
        )

    assert_converts(chosen, boxes=grid_boxes(2, 20, sets), scores=uniform(2, 20, 3))


def test_suppression_without_a_least_score():
    def chosen(boxes, scores):
        return tf.image.non_max_suppression(boxes, scores, 2**31 - 1)

    scores = np.float32([-np.inf, np.nan, np.inf, *uniform(37) - 0.5])
    assert_converts(chosen, boxes=uniform(40, 4), scores=scores)


@pytest.mark.parametrize("mode", ["CONSTANT", "NEAREST", "REFLECT", "WRAP"])
def test_projective_transform(mode):
    def warped(x, transforms):
        given = {"images": x, "output_shape": [9, 8], "fill_mode": mode}
        return (
            raw.ImageProjectiveTransformV2(
                **given, transforms=transforms[:1], interpolation="BILINEAR"
            ),
            [
                raw.ImageProjectiveTransformV3(
                    **given, transforms=transforms, fill_value=0.5, interpolation=way
                )
                for way in ("NEAREST", "BILINEAR")
            ],
        )

    transforms = [
        [0.8, -2.6, 2.3, 1.7, 0.9, -7.1, 0.02, 0.01],
        [1, 0, -2.5, 0, 1, 0.5, 0, 0],
        [1, 0, 0, 0, 1, 0, -0.25, 0],
    ]
    assert_converts(warped, x=uniform(3, 5, 6, 2), transforms=transforms)


def test_nearest_pixel_just_below_a_half():
    def nearest(x, boxes, transforms):
        warped = raw.ImageProjectiveTransformV2(
            images=x, transforms=transforms, output_shape=[1, 1], interpolation="NEAREST"
        )
        return warped, tf.image.crop_and_resize(x, boxes, [0], [2, 2], "nearest")

    almost = np.nextafter(np.float32(0.5), np.float32(0))
    assert_converts(
        nearest,
        x=np.float32([1, 2, 3, 4]).reshape(1, 2, 2, 1),
        boxes=np.float32([[almost, almost, 1, 1]]),
        transforms=np.float32([[1, 0, almost, 0, 1, -almost, 0, 0]]),
    )


def test_an_area_takes_in_no_nan_from_beside_it():
    x = np.ones((1, 6, 9, 1), "float32")
    x[0, 3, 3], x[0, 0, 6] = np.nan, np.inf

    assert_converts(lambda x: tf.image.resize(x, [4, 6], "area"), x=x)
