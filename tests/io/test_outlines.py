import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from modelcomp.core.errors import InputError
from modelcomp.data import animals
from modelcomp.io import files
from modelcomp.io.outlines import described_outlines, outlines_from, read_curves, read_outlines
from modelcomp.shapes.outlines import Outlines

PENTAGON = np.array([0, 4, 5 + 2j, 2 + 3j, 1j])
ANIMALS = animals(size=40)[:5].original
EXPECTED = Outlines.from_polygons(ANIMALS).points
PENTAGON_POINTS = Outlines.from_polygons([PENTAGON]).points


def xy(z):
    return np.stack([z.real, z.imag], axis=-1)


def rows(z, separator=" "):
    return "".join(f"{point.real}{separator}{point.imag}\n" for point in z)


def long_table():
    records = [(f"0{i}", "ab"[i % 2], p.real, p.imag) for i, z in enumerate(ANIMALS) for p in z]
    return pd.DataFrame(records, columns=["ID", "Label", "X", "Y"])


def same(outlines, expected=EXPECTED):
    np.testing.assert_allclose(outlines.points, expected, atol=1e-8)


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outlines")

    def write(name, text):
        (folder / name).write_text(text)
        return folder / name

    return write


@pytest.mark.parametrize("corner", range(5))
@pytest.mark.parametrize("direction", [1, -1])
def test_start_direction_frame_and_repeats_change_nothing(write, corner, direction):
    z = np.roll(PENTAGON, corner)[::direction] * (3 - 2j) - 40
    same(read_outlines(write("p.txt", rows(z[[0, 1, 1, 2, 3, 4, 0]], "\t"))), PENTAGON_POINTS)


def test_settings_keep_the_start_or_the_landmarks(write):
    path = write("a.csv", rows(ANIMALS[0], ","))
    assert read_outlines(path, start="first").original[0, 0] == pytest.approx(ANIMALS[0, 0])
    np.testing.assert_allclose(read_outlines(path, start="landmarks").original[0], ANIMALS[0])


def test_long_tables(write):
    table = long_table()
    outlines = read_outlines(write("t.csv", table.to_csv(sep=";", decimal=",")))
    same(outlines)
    assert (outlines.names[1], "".join(outlines.labels)) == ("01", "ababa")
    shuffled = table.assign(point=np.arange(200) % 40).sample(frac=1, random_state=0)
    outlines = read_outlines(write("t.csv", shuffled.to_csv(index=False)))
    same(outlines[np.argsort(outlines.names)])


def test_an_id_may_start_again_in_each_class_but_not_within_one(write):
    table = long_table().assign(ID=np.repeat([1, 1, 2, 2, 3], 40))
    same(read_outlines(write("t.csv", table.to_csv(index=False))))
    path = write("t.csv", table.assign(ID=np.repeat([1, 1, 2, 2, 1], 40)).to_csv(index=False))
    with pytest.raises(InputError, match="starts again on line 162"):
        read_outlines(path)


def test_slips_in_a_long_table_are_never_silent(write, caplog):
    table = long_table()
    table.loc[3, "X"] = np.nan
    read_outlines(write("t.csv", table.to_csv(index=False)))
    assert "left out: points with a missing coordinate" in caplog.text
    table.loc[40, "Label"] = "B"
    with pytest.raises(InputError, match="Line 42 is labelled 'B', unlike"):
        read_outlines(write("t.csv", table.to_csv(index=False)))


def test_labels_from_names_are_one_class_however_accents_are_stored(tmp_path):
    for name in ("\u00e9rable-1", "e\u0301rable-2", "oak-1"):
        (tmp_path / f"{name}.txt").write_text(rows(PENTAGON))
    labels = read_outlines(tmp_path, label_pattern="(.*)-").labels
    assert sorted(labels) == ["oak", "\u00e9rable", "\u00e9rable"]


def test_an_id_column_of_another_name_is_asked_for(write):
    path = write("t.csv", long_table().rename(columns={"ID": "leaf"}).to_csv(index=False))
    with pytest.raises(InputError, match=r"'leaf'.*data\.id"):
        read_outlines(path)
    same(outlines_from({"path": path, "id": "leaf", "size": None}))


def test_one_outline_in_each_row(write):
    names = [f"{axis}{k}" for k in range(1, 41) for axis in "xy"]
    same(
        read_outlines(
            write("w.csv", pd.DataFrame(xy(ANIMALS).reshape(5, -1), None, names).to_csv())
        )
    )


def test_groups(write):
    path = write("t.csv", long_table().assign(specimen=np.repeat(list("ppqqr"), 40)).to_csv())
    assert "".join(read_outlines(path).groups) == "ppqqr"
    assert "".join(read_outlines(path, group="label").groups) == "ababa"
    assert "".join(read_outlines(path, group_pattern=r"0(\d)").groups) == "01234"


def test_folders_give_labels_and_leave_clutter_out(tmp_path):
    for z, name in zip(ANIMALS, ["a/2", "a/10", "b/1", "b/2", "c"], strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.TXT").write_text(rows(z))
    for name in ("README.txt", "a/._2.txt", "a/2.jpg", "notes.docx"):
        (tmp_path / name).write_text("no outline")
    outlines, description = described_outlines({"path": tmp_path})
    same(outlines)
    assert outlines.names.tolist() == ["a/2", "a/10", "b/1", "b/2", "c"]
    assert outlines.labels.tolist() == ["a", "a", "b", "b", "unlabelled"]
    assert "left out: .docx files" in description
    assert len(read_outlines(tmp_path, pattern="b/*")) == 2


@pytest.mark.parametrize("gap", ["\n", "NaN NaN\n"])
def test_a_broken_outline_keeps_its_pieces_and_is_not_closed_in_silence(write, gap):
    z = ANIMALS[0]
    path = write("broken.txt", rows(z[:12]) + gap + rows(z[22:]))
    (curve,) = read_curves(path)
    assert [len(piece) for piece in curve.pieces] == [12, 18]
    np.testing.assert_allclose(curve.points, np.r_[z[:12], z[22:]])
    circle = np.exp(2j * np.pi * np.arange(40) / 40)
    with pytest.raises(InputError, match="2 pieces"):
        read_outlines(write("broken.txt", rows(circle[:12]) + gap + rows(circle[22:])))
    same(read_outlines(write("whole.txt", rows(z[:12]) + gap + rows(z[12:]))), EXPECTED[:1])


TPS = {
    "landmarks": lambda z: f"LM=40\n{rows(z)}ID=a\nSCALE=\n",
    "lower case, commas": lambda z: f"lm = 40\n{rows(z)}scale=0.5\n".replace(".", ","),
    "outlines": lambda z: f"LM=0\r\nOUTLINES=1\r\nPOINTS=40\r\n{rows(z)}IMAGE=C:\\a b.jpg\r\n",
    "curves, one reversed": lambda z: (
        f"LM=1\n1 1\nCURVES=2\nPOINTS=21\n{rows(z[:21])}POINTS=19\n{rows(z[:20:-1])}"
    ),
}


@pytest.mark.parametrize("form", TPS)
def test_tps(write, form):
    same(read_outlines(write("a.tps", "".join(TPS[form](z - 500 - 500j) for z in ANIMALS))))


def test_tps_scales_and_keeps_negative_coordinates(write):
    (curve,) = read_curves(write("a.tps", f"LM=5\n{rows(PENTAGON - 1 - 1j)}SCALE=2\nID=first\n"))
    assert (curve.name, curve.points.tolist()) == ("first", (2 * (PENTAGON - 1 - 1j)).tolist())


ARRAYS = {
    "complex rows": {"z": ANIMALS},
    "complex columns": {"z": ANIMALS.T},
    "pairs last": {"xy": xy(ANIMALS)},
    "as geomorph": {"coords": xy(ANIMALS).transpose(1, 2, 0)},
    "pairs first": {"coords": xy(ANIMALS).T},
    "x and y": {"x": ANIMALS.real.T, "y": ANIMALS.imag.T},
    "padded": {"z": np.pad(ANIMALS, [(0, 0), (0, 3)], constant_values=np.nan)},
}


@pytest.mark.parametrize("form", ARRAYS)
def test_arrays(tmp_path, form):
    variables = ARRAYS[form] | {"labels": np.array([1.0, 1, 2, 2, 3])}
    np.savez(tmp_path / "a.npz", **variables)
    scipy.io.savemat(tmp_path / "a.mat", variables)
    for name in ("a.npz", "a.mat"):
        same(outlines := read_outlines(tmp_path / name))
        assert "".join(outlines.labels) == "11223"


@pytest.mark.parametrize("count", [1, 2, 3, 4, 20, 128, 175])
def test_the_axis_of_outlines_is_found_for_any_number(tmp_path, count):
    outlines = animals()[:count]
    for array in (outlines.points, outlines.original.T):
        np.save(tmp_path / "a.npy", array)
        found = np.array([curve.points for curve in read_curves(tmp_path / "a.npy")])
        np.testing.assert_array_equal(found, array if array is outlines.points else array.T)


def test_ambiguous_arrays_name_their_setting(tmp_path):
    turning = np.exp(2j * np.pi * np.add.outer(np.arange(30) / 30, np.arange(40) / 40))
    np.savez(path := tmp_path / "a.npz", train=turning, test=ANIMALS)
    with pytest.raises(InputError, match=r"data\.variable"):
        read_outlines(path)
    with pytest.raises(InputError, match=r"30 outlines \(data.axis=0\)"):
        read_outlines(path, variable="train")
    assert len(read_outlines(path, variable="train", axis=1)) == 40


def test_matlab_cells_and_structs(tmp_path):
    cells = np.empty(2, object)
    cells[:] = [xy(ANIMALS[0]), xy(PENTAGON)]
    scipy.io.savemat(tmp_path / "a.mat", {"s": {"outlines": cells, "names": ["ant", "pen"]}})
    same(outlines := read_outlines(tmp_path / "a.mat"), np.r_[EXPECTED[:1], PENTAGON_POINTS])
    assert outlines.names.tolist() == ["ant", "pen"]


def test_pickles_are_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "loaded").touch, ()

    np.save(tmp_path / "a.npy", np.array([Trap()]))
    np.savez(tmp_path / "a.npz", z=np.array([Trap()]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match="plain arrays"):
            read_outlines(tmp_path / name)
    assert not (tmp_path / "loaded").exists()


def mask():
    image = Image.new("L", (300, 220))
    ImageDraw.Draw(image).polygon([(20 + 50 * p.real, 190 - 50 * p.imag) for p in PENTAGON], 255)
    return image


def speckled():
    pixels = np.asarray(mask())
    return Image.fromarray(
        np.where(np.random.default_rng(0).random(pixels.shape) < 0.03, ~pixels, pixels)
    )


def drawn_on(box, **style):
    image = mask()
    ImageDraw.Draw(image).rectangle(box, **style)
    return image


MASKS = {
    "white.png": mask,
    "black.bmp": lambda: ImageOps.invert(mask()),
    "bits.tif": lambda: mask().convert("1"),
    "ones.png": lambda: mask().point(lambda value: value // 255),
    "deep.png": lambda: Image.fromarray(np.asarray(mask()).astype(np.uint16) * 200),
    "transparent.png": lambda: Image.merge("LA", [Image.new("L", (300, 220)), mask()]),
    "lossy.jpg": mask,
    "equally bright.png": lambda: ImageOps.colorize(mask(), (0, 130, 0), (255, 0, 0)),
    "palette.gif": lambda: ImageOps.colorize(mask(), "navy", "gold"),
    "speckled.png": speckled,
    "cropped.png": lambda: mask().crop(mask().getbbox()),
    "holed.png": lambda: drawn_on((90, 110, 160, 160), fill=0),
    "framed.png": lambda: drawn_on((0, 0, 299, 219), outline=255),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_gives_the_outer_outline_the_right_way_up(tmp_path, name):
    MASKS[name]().save(tmp_path / name)
    found = read_outlines(tmp_path / name).upright[0]
    expected = Outlines.from_polygons([PENTAGON], size=1024).upright[0]
    assert np.abs(found[:, None] - expected).min(axis=1).max() < 0.03


def test_a_photograph_is_turned_as_its_camera_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    mask().rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    mask().save(tmp_path / "plain.png")
    np.testing.assert_allclose(*read_outlines(tmp_path).original)


def test_two_objects_in_a_mask_need_a_decision(tmp_path):
    Image.fromarray(np.hstack([mask(), mask()])).save(path := tmp_path / "two.png")
    with pytest.raises(InputError, match=r"2 objects.*data\.objects"):
        read_outlines(path)
    assert read_outlines(path, objects="all").names.tolist() == ["two 1", "two 2"]


def test_memory_does_not_grow_with_the_detail_of_many_files(tmp_path):
    for i in range(320):
        np.save(
            tmp_path / f"{i}.npy",
            np.exp(2j * np.pi * np.arange(4000) / 4000) + np.cos(np.arange(4000) * np.pi / 500) / 9,
        )
    tracemalloc.start()
    read_outlines(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * 320 * 4000 * 16


def svg(body):
    size = 'width="2cm" height="2cm" viewBox="0 0 20 20"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{body}</svg>'


def test_svg_applies_transforms_and_leaves_out_the_page_and_holes(write):
    path = '<path d="M0 0 h8 L10 2 4 3 0 1z M3 1 h1 v1z"/>'
    body = f'<rect width="20" height="20"/><g transform="translate(5 9) scale(.5 -1)">{path}</g>'
    file = write("a.svg", svg(body))
    np.testing.assert_allclose(read_curves(file)[0].points[:5], PENTAGON.conj() + 5 + 9j)
    same(read_outlines(file), PENTAGON_POINTS)


def test_svg_curves_and_several_shapes(write):
    body = '<circle id="sun" cx="5" cy="5" r="2"/><polygon id="hill" points="10,10 18,10 14,5"/>'
    outlines = read_outlines(write("a.svg", svg(body)))
    assert outlines.names.tolist() == ["sun", "hill"]
    np.testing.assert_allclose(np.abs(outlines.original[0] - (5 - 5j)), 2, rtol=1e-3)


def test_labelme_and_coco(write, caplog):
    polygons = [xy(z.conj()) for z in ANIMALS]
    shapes = [{"label": "cat", "points": p.tolist(), "shape_type": "polygon"} for p in polygons]
    shapes.append({"label": "box", "points": [[0, 0], [1, 1]], "shape_type": "rectangle"})
    coco = {
        "images": [{"id": 7, "file_name": "photos/a.jpg"}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [
            {"image_id": 7, "category_id": 1, "segmentation": [p.ravel().tolist()]}
            for p in polygons
        ],
    }
    for document in ({"imagePath": "a.jpg", "shapes": shapes}, coco):
        same(outlines := read_outlines(write("a.json", json.dumps(document)), group="file"))
        assert (outlines.names[0], outlines.labels[0], outlines.groups[0]) == (
            "a 1",
            "cat",
            "a.jpg",
        )
    assert "annotations that are not polygons" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("two.txt", "0 0\n1 1\n", "'two' has fewer than 3"),
        ("flat.txt", "0 0\n1 1\n2 2\n3 3\n", "'flat'.*on a line"),
        ("a.tps", "LM=3\n0 0\n1 1\nID=a\n", "Line 1 announces 3 points"),
        ("a.tps", "LM=3\n0 0\n1 one\n2 0\n", "Line 3: 'one'"),
        ("a.tps", "LM=999999999\n", "more than the limit"),
        ("a.tps", "LM3=1\n0 0 0\n", "in space"),
        ("a.json", "[]", "neither LabelMe"),
        ("a.svg", "<svg", "cannot be read as SVG"),
        ("a.mat", "text", "cannot be read as a MATLAB"),
        ("blank.pbm", "P1 2 2 0 0 0 0", "'blank'.*empty"),
        ("huge.pgm", "P5 13000 13000 255 ", "pixels are more than the limit"),
    ],
)
def test_faults_name_the_file_and_the_cause(write, name, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read_outlines(write(name, text))
    assert str(caught.value).count(name) == 1


def test_the_number_of_outlines_is_limited(write, monkeypatch):
    monkeypatch.setitem(files.LIMITS, "outlines", 4)
    with pytest.raises(InputError, match="5 outlines are more than the limit"):
        read_outlines(write("t.csv", long_table().to_csv()))


def test_files_as_their_owners_saved_them(reference_data):
    folder = reference_data / "files"
    counts = {"backed_flakes_first5.TPS": 5, "2011_000003.json": 3, "coco_annotations.json": 12}
    for path in folder.iterdir():
        if "trilobite" not in path.name:
            assert len(read_outlines(path)) == counts.get(path.name, 1)
    trilobites = folder / "trilobite_curves_first5.tps"
    assert [len(piece) for piece in read_curves(trilobites)[0].pieces] == [12, 20, 20, 20]
    with pytest.raises(InputError, match=r"data\.part"):
        read_outlines(trilobites)
    assert read_outlines(trilobites, part="landmarks", start="landmarks").points.shape == (5, 16)


SEEDS = {
    "f.tps": f"LM=5\n{rows(PENTAGON)}CURVES=1\nPOINTS=5\n{rows(PENTAGON)}SCALE=2\nID=a\n" * 2,
    "f.csv": "id,point,x,y\n"
    + "".join(f"a,{i},{p.real},{p.imag}\n" for i, p in enumerate(PENTAGON)),
    "f.json": json.dumps({"shapes": [{"label": "a", "points": xy(PENTAGON).tolist()}]}),
    "f.svg": svg('<path transform="scale(2)" d="M0 0 L4 0 Q5 2 2 3 A1 2 0 0 1 0 1 Z"/>'),
}
SPLICES = [
    "",
    "\n",
    "=",
    ",",
    " ",
    "-1",
    "0",
    "nan",
    "1e999",
    "1e300",
    "LM=0\n",
    "[]",
    "null",
    "²",
    '"',
]


@pytest.mark.parametrize("name", SEEDS)
@settings(max_examples=80)
@given(
    edits=st.lists(
        st.tuples(st.integers(0, 999), st.integers(0, 6), st.sampled_from(SPLICES)), max_size=3
    )
)
def test_any_damage_gives_outlines_or_one_clear_line(write, name, edits):
    text = SEEDS[name]
    for place, length, splice in edits:
        place %= len(text)
        text = text[:place] + splice + text[place + length :]
    try:
        assert np.isfinite(read_outlines(write(name, text)).points).all()
    except InputError as error:
        assert name in str(error)
        assert "\n" not in str(error)


def test_settings_that_cannot_apply_are_refused(tmp_path):
    mask().save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"a\.png: This format has no column 'kind'"):
        read_outlines(tmp_path, label="kind")
    with pytest.raises(InputError, match=r"^The number of points, size, must be"):
        read_outlines(tmp_path, size=4)
