from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapos import InputError, Recording, Site
from adapos_training.importers.antenna_table import read_antennas
from adapos_training.importers.clock_times import Calendar
from adapos_training.importers.survey_table import Survey

SITE = Site(carrier_hz=1e9, bandwidth_hz=1e8, taps=1, antennas=[{"id": "a"}])
NOON_S = 1_769_947_200  # 1 February 2026, UTC
NO = [np.nan, np.nan]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def saved(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return path

    return saved


def recorded(time_s, **more):
    arrays = {"antenna": ["a"], "cir": np.ones((len(time_s), 1, 1), complex), "time_s": time_s}
    return Recording.from_arrays(SITE, arrays | more)


@pytest.mark.parametrize(
    "text",
    [
        "id,x,y,z\n007,1.5,-2,2.125\n",
        '\ufeff"ID","X","Y","Z"\r\n"007","1.5","-2","2.125"\r\n,,,\r\n',
        "sep=;\rAntenna;X (m);Y [m];Height in m;Note\r007;1,5;\N{MINUS SIGN}2;2,125;by the door, left",
        "Hall 2\t\t\t\n\t\t\t\nz_mm\tposY_cm\tx\tname\n2\N{NO-BREAK SPACE}125\t-200\t1.5 m\t007\n",
        '# surveyed in May\n,id , x , y , z\n0, 007, "1,5", -2E+00, "2,125"\n\n,id,x,y,z\n',
        "id;x;y;z\n;[cm];(m);mm\n007;150,0;-2.0;2125",
        "id x   y  z\n-- --- -- ---\n007 1.5 -2 2.125\n",
    ],
)
def test_antennas_as_spreadsheets_save_them(saved, text):
    (antenna,) = read_antennas(saved(text))
    assert (antenna.id, antenna.position_m, antenna.array) == ("007", (1.5, -2, 2.125), None)


def test_another_encoding_is_asked_for(saved):
    path = saved("id;array;x;y;z;Boresight (°)\nTür;Süd;1;2;3;-90", "cp1252")
    with pytest.raises(InputError, match="--encoding"):
        read_antennas(path)
    (antenna,) = read_antennas(path, "cp1252")
    assert (antenna.id, antenna.array, antenna.boresight_deg) == ("Tür", "Süd", -90)


def test_a_number_that_reads_two_ways_is_not_guessed(saved):
    path = saved("id;x;y;z\na;1.250;2;3")
    with pytest.raises(InputError, match=r"line 2: x '1.250' may mean 1.25 or 1250; give --decimal"):
        read_antennas(path)
    assert [read_antennas(path, decimal=mark)[0].position_m[0] for mark in ("point", "comma")] == [1.25, 1250]


@given(st.integers(-(10**9), 10**9), st.sampled_from([",.", ".,", " ,", "'."]), st.sampled_from(",;\t"))
def test_any_grouped_number_is_read_back(saved, hundredths, marks, separator):
    cell = f"{hundredths / 100:,.2f}".translate(str.maketrans(",.", marks))
    path = saved(separator.join(["id", "x", "y", "z\na", f'"{cell}"', "0", "0"]))
    assert read_antennas(path)[0].position_m[0] == hundredths / 100


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("a,1,2,3", "no header"),
        ("id,x,y\na,1,2", "column for z"),
        ("id,x (yd),y,z\na,1,2,3", r"column for x.*x \(yd\)"),
        ("id,x,y,z", "no rows"),
        ("id,x,y,z,height\na,1,2,3,4", "both 'z' and 'height'"),
        ("id,x,y,z\na,1,5,2,3", "line 2: it has 5 cells"),
        ("id,x,y,z\na,1,,3", "line 2: id 'a' has no y"),
        ("id,x,y,z\na,1,2,3\n\na,1,2,3", "line 4: id 'a' is listed twice"),
        ("id,x,y,z\na,1,#REF!,3", "y '#REF!' is not a number"),
        ("id,x,y,z\na,1,1e999,3", "is not a number"),
        ("id;x;y;z\na;1,5;2.5;1,250", "z '1,250' may mean"),
        ("id,x (m),y,z\n,mm,mm,mm\na,1,2,3", "x 'mm' contradicts"),
        ("id,x,y,z\na,1,2,3\nTotal,1,2,3", "sums up"),
    ],
)
def test_a_wrong_table_is_explained(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_antennas(saved(text))


@pytest.mark.parametrize(
    ("heading", "cell", "calendar"),
    [
        ("time_s", "1769947200.5", Calendar()),
        ("Timestamp (ms)", "1769947200500", Calendar()),
        ("time", "2026-02-01T13:00:00.5+01:00", Calendar("America/Lima")),
        ("time", "2026-02-01 14:00:00.5 GMT+2", Calendar()),
        ("Time (UTC)", "2026/02/01 12:00:00.5", Calendar()),
        ("time", "01.02.2026 13:00:00,5", Calendar("Europe/Berlin")),
        ("time", "2/1/26 7:00:00.5 AM", Calendar("-05:00", "mdy")),
        ("Date;Time", "01/02/2026;12:00:00.5", Calendar("UTC", "dmy")),
    ],
)
def test_times_as_they_are_written(saved, heading, cell, calendar):
    survey = Survey.read(saved(f"{heading};x;y\n{cell};1;2"), calendar)
    assert survey.time_s.tolist() == [NOON_S + 0.5]


@pytest.mark.parametrize(
    ("rows", "zone", "cause"),
    [
        ("2026-02-01 12:00:00,1,2", None, "line 2.*--timezone"),
        ("2026-02-01 12:00:00 CST,1,2", None, "--timezone"),
        ("2026-02-01 12:00:00,1,2", "Berlin", "'Berlin' is not like"),
        ("2026-10-25 02:30:00,1,2", "Europe/Berlin", "clocks change"),
        ("01/02/2026 12:00:00,1,2", "UTC", "--date-order"),
        ("26:53.5,1,2", "UTC", "has no date|is not a date"),
        ("1.76995E+09,1,2\n1.76995E+09,2,2", None, "line 3.*round the times"),
        ("5,1,2\n,3,4", None, "line 3: time '' is empty"),
        ("5,1,", None, "y '' is missing"),
        ("1769947200500,1,2", None, "too large for seconds"),
    ],
)
def test_a_time_is_never_guessed(saved, rows, zone, cause):
    with pytest.raises(InputError, match=cause):
        Survey.read(saved(f"time,x,y\n{rows}"), Calendar(zone))


def test_close_rows_are_interpolated_and_a_lone_row_labels_one_snapshot(saved):
    survey = Survey.read(
        saved("t,x,y\n12,4,2\n10,0,0\n20.1,7,7\n30,1,1\n31,n/a,\n32,2,2\n99,0,0"), Calendar()
    )
    imported = survey.label(recorded([11.5, 5, 10, 13, 20, 20.3, np.nan, 31]), max_gap_s=2)
    np.testing.assert_allclose(imported.recording.position_m, [[3, 1.5], NO, [0, 0], NO, [7, 7], NO, NO, NO])
    assert imported.notes[0] == "Labelled 3 of 8 snapshots."
    assert imported.notes[1].startswith("2 of 7 rows lie outside")


def test_clocks_that_do_not_meet_are_shown(saved):
    survey, recording = Survey.read(saved("t,x,y\n0,0,0\n2,2,0"), Calendar()), recorded([NOON_S + 1.0])
    with pytest.raises(InputError, match="from 0 s to 2 s, and the recording from 2026-02-01 12:00:01 UTC"):
        survey.label(recording, max_gap_s=2)
    assert survey.label(recording, max_gap_s=2, clock_offset_s=NOON_S).recording.position_m.tolist() == [
        [1, 0]
    ]


def test_a_device_gets_only_its_own_positions(saved):
    survey = Survey.read(saved("t,x,y,device\n1,1,1,cart\n1,2,2,agv"), Calendar())
    recording = recorded([1, 1, 1], device=["agv", "cart", "third"])
    np.testing.assert_array_equal(
        survey.label(recording, max_gap_s=2).recording.position_m, [[2, 2], [1, 1], NO]
    )
    unnamed = replace(survey, time_s=survey.time_s[:1], position_m=survey.position_m[:1], device=None)
    assert unnamed.label(recording, max_gap_s=2, device="cart").recording.labelled.tolist() == [0, 1, 0]
    with pytest.raises(InputError, match="--device"):
        unnamed.label(recording, max_gap_s=2)
    with pytest.raises(InputError, match="no device 'Cart'"):
        unnamed.label(recording, max_gap_s=2, device="Cart")
