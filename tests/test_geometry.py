import json

import numpy as np
import pytest

from tfspatial import InputError, load_array
from tfspatial.core import geometry

POINTS = np.array([[0.04, 0, 0.01], [-0.02, 0.035, 0], [-0.02, -0.035, -0.01]])
FLAT = POINTS * [1, 1, 0]


def read(tmp_path, text):
    (tmp_path / "mics.csv").write_bytes(text.encode())
    return load_array(tmp_path / "mics.csv").positions_m


@pytest.mark.parametrize(
    "text",
    [
        "0.04,0,0.01\n-0.02,0.035,0\n-0.02,-0.035,-0.01",
        "0.04, 0, 0.01,\r\n\r\n-0.02, 0.035, 0,\r\n-0.02, -0.035, -0.01,\r\n,,\r\n",
        "\ufeffx\ty\tz\n0.04\t0\t0.01\n-0.02\t0.035\t0\n-0.02\t-0.035\t-0.01\n",
        "  4e-2  0  .01  # front\n−0.02 0.035 0\n# 1 2 3\n-0.02 -0.035 -0.01",
        "Array 2, 2026;;\nX;Y;Z\n0,04;0;0,01\n-0,02;0,035;0\n-0,02;-0,035;-0,01",
        "0,04 0 0,01\n-0,02 0,035 0\n-0,02 -0,035 -0,01",
        'x,y,z\n"0,04","0","0,01"\n"-0,02","0,035","0"\n"-0,02","-0,035","-0,01"',
        "channel,z_m,x_m,y_m,gain\n2,0,-0.02,0.035,1\n1,0.01,0.04,0,1\n3,-0.01,-0.02,-0.035,1",
        ",x,y,z\n0,0.04,0,0.01\n1,-0.02,0.035,0\n2,-0.02,-0.035,-0.01",
        '"x" "y" "z"\n"1" 0.04 0 0.01\n"2" -0.02 0.035 0\n"3" -0.02 -0.035 -0.01',
        "name x (mm) y (mm) z (mm)\nM1 40 0 10\nM2 -20 35 0\nM3 -20 -35 -10",
        "0.04,0,0.01\n(0.02),0.035,0\n(0.02),(0.035),(0.01)",
        "1,0.04,0,0.01\n2,-0.02,0.035,0\n3,-0.02,-0.035,-0.01",
        "4 cm,0 cm,1 cm\n-2 cm,3.5 cm,0 cm\n-2 cm,-3.5 cm,-1 cm",
        "|x|y|z|\n|-|-|-|\n| 1.04 | 2 | 0.01 |\n| 0.98 | 2.035 | 0 |\n| 0.98 | 1.965 | -0.01 |",
        repr(POINTS),
        str(POINTS),
        f"mics = np.{POINTS.astype('float32')!r}  # about [0, 0, 0]",
        str([tuple(row) for row in POINTS]),
        f"np.array({POINTS.T.tolist()}).T",
        f"np.array({(1000 * POINTS).tolist()}) / 1000  # mm",
        f"mics_cm = {(100 * POINTS).tolist()}",
        "p = [0.04 0 0.01; -0.02 0.035 0; -0.02 -0.035 -0.01];",
        json.dumps(POINTS.tolist()),
        f"```json\n// in cm\n{json.dumps({'mics': (100 * POINTS).tolist()})}\n```",
        json.dumps(POINTS.tolist(), indent=2),
        json.dumps({"centre": [1, 2, 1], "unit": "in", "mics": (POINTS / 0.0254).tolist()}),
        json.dumps(dict(zip("zyx", POINTS.T[::-1].tolist(), strict=True))),
        json.dumps([{"z": z, "y": y, "x": x} for x, y, z in POINTS]),
        json.dumps([{"id": k, "at_mm": (1000 * POINTS[k]).tolist()} for k in (2, 0, 1)]),
        json.dumps({f"mic{k}": row for k, row in enumerate(POINTS.tolist())}, indent=1),
        "x in mm,y in mm,z in mm\n40,0,10\n-20,35,0\n-20,-35,-10",
        "# units: mm\n40,0,10\n-20,35,0\n-20,-35,-10",
        "x,y,z,unit\n4,0,1,cm\n-20,35,0,mm\n-0.02,-0.035,-0.01,m",
        "A 70 mm ring, built in a hurry\nx,y,z\n0.04,0,0.01\n-0.02,0.035,0\n-0.02,-0.035,-0.01",
    ],
)
def test_a_table_gives_the_same_positions_however_it_is_written(tmp_path, text):
    np.testing.assert_allclose(read(tmp_path, text), POINTS, atol=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "0.04,0\n-0.02,0.035\n-0.02,-0.035",
        "0,04;0\n-0,02;0,035\n-0,02;-0,035",
        "mic,x,y\n0,0.04,0\n1,-0.02,0.035\n2,-0.02,-0.035",
    ],
)
def test_two_columns_are_a_flat_array(tmp_path, text):
    np.testing.assert_allclose(read(tmp_path, text), FLAT, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4,0,1\n-2,3.5,0\n-2,-3.5,-1", "centimetres or millimetres"),
        ("0,0.04,0\n1,-0.02,0.035\n2,-0.02,-0.035", "two ways"),
        ("0,04,0,00\n-0,02,0,035\n-0,02,-0,035", "two ways"),
        ("0.04,-0.02,-0.02,0.01\n0,0.035,-0.035,0\n0,0,0,0", "two ways"),
        ("x,y,z\n0.04,0,0\n-0.02,,0\n0,0.03,0", "line 3 .* nothing"),
        ("x,y\n0.04,0\n-0.02,n/a\n0,0.03", "line 3 .* 'n/a'"),
        ("x,y\n0.04,\n-0.02,0\n0,0.03", "line 2 .* nothing"),
        ("x,y\n0.04,0\n?,?\n0,0.03", "line 3"),
        ("#DIV/0!,0,0\n0.04,0,0\n0,0.03,0", "line 1"),
        ("radius,angle\n0.04,0\n0.04,0.5", "not a table of x, y"),
        ("x,y,z\n0,0,0\n0,0,0.05", "no width"),
        ("x,y\n0,0", "2 or more"),
        ("", "no positions"),
        ("x (dm),y (dm)\n0.4,0\n-0.4,0", "not in metres"),
        ("[[0.04, 0, -0.04, 0], [0, 0.04, 0, -0.04]]", r"add \.T"),
        ("[[0.04, 0, 0], ..., [0, 0.04, 0]]", "not one list"),
        ("[[0.04, 0, 0], [0, 0.04]]", "not one list"),
        ("[[0.04, 0", "not one list"),
        ("[[0.04, []].T", "not one list"),
        ("0.5 * np.array([[0.04, 0], [0, 0.04]])", "not one list"),
        ("np.array([[0.04, 0], [0, 0.04]]) * radius", "not one list"),
        ('{"a": [[0.04, 0], [0, 0.04]], "b": [[0.01, 0], [0, 0.01]]}', "2 lists"),
        ('[{"x": 0.04, "y": 0}, {"x": 0}, {"x": 0, "y": 0.04}]', "for x"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "x (in),y (in)\n0.4,0\n-0.4,0",
        "x_inches;y_inches\n0,4;0\n-0,4;0",
        'x",y"\n0.4,0\n-0.4,0',
        "Positions in inches\nx y\n0.4 0\n-0.4 0",
        "0.4 0\n-0.4 0\n# unit: in",
        "0.4 in 0 in\n-0.4 in 0 in",
        '0.4",0"\n-0.4",0"',
        "0.4″\t0″\n-0.4″\t0″",
    ],
)
def test_inches_are_converted(tmp_path, text):
    np.testing.assert_allclose(read(tmp_path, text), [[0.01016, 0, 0], [-0.01016, 0, 0]])


def test_a_usb_preset_picks_its_raw_channels():
    usb = load_array("ReSpeaker-USB")
    assert usb.select(6)[0] == [1, 2, 3, 4]
    assert usb.select(4)[0] == [0, 1, 2, 3]
    channels, positions = usb.select(6, [4, 2, 1])
    assert channels == [4, 2, 1]
    np.testing.assert_allclose(positions[:, :2], [[0, 0.032], [0, -0.032], [-0.032, 0]])
    with pytest.raises(InputError, match="4 microphones, but the audio has 5 channels"):
        usb.select(5)


def test_a_line_has_a_mirror_and_a_circle_has_none(rng):
    assert geometry.line_axis_deg(geometry.circle(4, 0.03)) is None
    for axis, azimuth in rng.uniform(0, 180, (20, 2)):
        line = np.outer([-0.05, 0.01, 0.04], geometry.direction(axis))
        assert geometry.line_axis_deg(line) == pytest.approx(axis, abs=1e-4)
        delays = line @ geometry.direction(azimuth), line @ geometry.direction(2 * axis - azimuth)
        np.testing.assert_allclose(*delays, atol=1e-12)
        assert geometry.separation_deg(azimuth, 2 * axis - azimuth, axis) < 1e-9
