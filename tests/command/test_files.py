"""Files as people save them give the right cells, or a message that names the cause."""

import datetime as dt
import gzip
import json

import pytest

from streamlearn._command.files import formats, kinds, styles


@pytest.fixture
def read(tmp_path):
    def read(content, encoding=None, time=None, usual=None, date_format=None, **given):
        path = tmp_path / "a [1]*.data"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with formats.opened(str(path), encoding) as table:
            table.drop_empty_rows()
            found = {n: kinds.kind_of(table, n, date_format, n == time) for n in table.names}
            given = dict.fromkeys(styles.STYLES) | given
            conventions = styles.Conventions(given, usual or {}, date_format)
            wanted = {name: kind or "text" for name, kind in found.items()}
            readings = styles.settled(table, wanted, conventions, table.names)
            rows = table.rows([reading.sql(table.cell(n)) for n, reading in readings.items()])
            return dict(zip(table.names, map(list, zip(*rows, strict=True)), strict=True))

    return read


def column(*cells, delimiter=","):
    return f"n{delimiter}x\n" + "".join(f'1{delimiter}"{cell}"\n' for cell in cells)


PLAIN = 'a,b,c\n#1,"x, ""é""",2.5\nz,,3\nw,v,4\n'


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n", 2),
        PLAIN.replace("\n", "\r").encode("utf-16"),
        gzip.compress(PLAIN.encode(), mtime=0),
        "Sales by day\n\n" + PLAIN,
        'Sales,,\n"Two\nlines",,\n,,\n' + PLAIN + ",,\n\n",
        PLAIN.replace("z,", "a,b,c\nz,"),
        'sep=;\na ; b;c\n#1;"x, ""é""";2,5\nz;NA;3\nw;v;4\n',
        'a\tb\tc\n#1\tx, "é"\t2.5\nz\t\t3\nw\tv\t4',
        '{"a":"#1","b":"x, \\"é\\"","c":2.5}\n{"c":3,"a":"z"}\n\n{"a":"w","b":"v","c":"4"}\n',
        '[{"a":"#1","b":"x, \\"é\\"","c":2.5},\n{"a":"z","b":null,"c":3},{"a":"w","b":"v","c":4}]',
    ],
    ids=range(11),
)
def test_layouts(read, content):
    assert read(content) == {"a": ["#1", "z", "w"], "b": ['x, "é"', None, "v"], "c": [2.5, 3, 4]}


def test_long_text_that_holds_other_delimiters(read):
    text = "one; two| three\t" * 9000 + "end"
    assert read(column(text, text, text)) == {"n": [1] * 3, "x": [text] * 3}


def test_a_query_gets_more_memory_when_it_needs_it(read):
    cells = {f"x{i}": i for i in range(150)}
    assert read(json.dumps(cells)) == {name: [i] for name, i in cells.items()}


def test_an_encoding_is_asked_for(read):
    content = "a,b\n1,café €\n".encode("cp1252")
    with pytest.raises(ValueError, match="--encoding cp1252"):
        read(content)
    assert read(content, "cp1252")["b"] == ["café €"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b,a\n1,2,3\n", "two columns are named 'a'"),
        ("a,b\n1,2\n1,2,3\n1,2\n", "line 3 has more cells"),
        ('a,b\n1,2\n1,"2\n1,2\n1,2\n', "has a quote"),
        (b"PK\x03\x04....", "save its table as a CSV"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-9], "cut short"),
        (b"PAR1....", "cannot be read"),
        ('{"a": 1}\n{"a": \n{"a": 1}\n', "cannot be read"),
        ('# orders\n{"a": 1, "b": 2}\n', "is JSON below '# orders'"),
    ],
    ids=range(9),
)
def test_a_broken_file_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(content)
    assert "streamlearn-" not in str(caught.value)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1,5", "1.234,25", "7"], [1.5, 1234.25, 7]),
        (["1,234.5", "12,34,567", "1e3"], [1234.5, 1234567, 1000]),
        (["1.234.567", "2.000.000"], [1234567, 2000000]),
        (["1\xa0234,5", "1'000,5"], [1234.5, 1000.5]),
        (["$5.50", "(3.25)", "4-", "\N{MINUS SIGN}2", "12.5%"], [5.5, -3.25, -4, -2, 0.125]),
        ([f"{i}.5 kg" for i in range(11)], [i + 0.5 for i in range(11)]),
        (["TRUE", "false", ""], [True, False, None]),
        (["9:30", "1:15 PM", "12:00 am"], [9.5, 13.25, 0]),
        (["007", "7", "12.0"], ["007", "7", "12"]),
        (["12345678901234567891", "5"], ["12345678901234567891", "5"]),
        (["10.0.0.1", "192.168.1.20"], ["10.0.0.1", "192.168.1.20"]),
        (["1", "2", "1", "2", "3+", "3+", "3+"], ["1", "2", "1", "2", "3+", "3+", "3+"]),
        (["None", "-", "low"], ["None", "-", "low"]),
        (["4K", "8K"], ["4K", "8K"]),
    ],
)
def test_numbers_and_what_only_looks_like_them(read, cells, values):
    assert read(column(*cells))["x"] == values


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-14T17:05:00",
        "2024-03-14 19:05:00+02:00",
        "2024-03-14T12:05:00.000-0500",
        "2024-03-14 18:05:00 Europe/Paris",
        "2024/3/14 17:05",
        "3/14/2024 5:05 PM",
        "3/14/24 17:05",
        "14.03.2024, 17:05:00",
        "14-Mar-24 17:05",
        "March 14th, 2024 at 5:05pm",
        "Thu, 14 Mar 2024 17:05:00 GMT",
        "14/Mar/2024:18:05:00 +0100",
    ],
)
def test_dates(read, cell):
    assert read(column(cell))["x"] == [dt.datetime(2024, 3, 14, 17, 5)]


def test_times_that_are_written_as_numbers(read):
    assert read(column("20240314"), time="x")["x"] == [dt.datetime(2024, 3, 14)]
    assert read(column("20240314"))["x"] == [20240314]
    assert read(column("1710435900500", "1710435901"), time="x")["x"] == [1710435900.5, 1710435901]
    with pytest.raises(ValueError, match="--epoch unix or --epoch excel"):
        read(column("45365.5"), time="x")
    noon = dt.datetime(2024, 3, 14, 12, tzinfo=dt.UTC).timestamp()
    assert read(column("45365.5"), time="x", epoch="excel")["x"] == [noon]


@pytest.mark.parametrize(
    ("content", "option", "style", "value", "clue"),
    [
        (column("1,234"), "decimal", "comma", 1.234, "0,5"),
        (column("1.234", delimiter=";"), "decimal", "comma", 1234, "0,5"),
        (column("03/04/2024"), "dates", "mdy", dt.datetime(2024, 3, 4), "3/25/2024"),
    ],
)
def test_a_doubt_is_asked_unless_something_settles_it(read, content, option, style, value, clue):
    with pytest.raises(ValueError, match=f"column 'x' .* row 1: give .*--{option} {style}"):
        read(content)
    assert read(content, **{option: style})["x"] == [value]
    assert read(content, usual={option: style})["x"] == [value]
    assert read(content.replace("\n1", f'\n"{clue}"'))["x"] == [value]


def test_a_short_year_may_come_first(read):
    assert read(column("13/01/24", "25/01/24"))["x"][1] == dt.datetime(2024, 1, 25)
    with pytest.raises(ValueError, match="--dates ymd"):
        read(column("24/01/13", "24/01/25"))


def test_unread_dates_never_become_a_category(read):
    for cell in "14 janvier 2024 17h05", "2024-02-30", "14.03.2024 17h05":
        with pytest.raises(ValueError, match=r"column 'x' is read as dates.*--date-format"):
            read(column(cell))
    unusual = read(column("14.03.2024 17h05"), date_format="%d.%m.%Y %Hh%M")
    assert unusual["x"] == [dt.datetime(2024, 3, 14, 17, 5)]


def test_a_cell_far_down_is_found_first(read):
    cells = [str(i) for i in range(30_000)]
    with pytest.raises(ValueError, match=r"column 'x' .* row 30,001 has 'soon'.*--missing"):
        read(column(*cells, "soon"))
    with pytest.warns(UserWarning, match="1 cell such as '#DIV/0!'"):
        assert read(column(*cells, "#DIV/0!", "0.5"))["x"][-3:] == [29_999, None, 0.5]


def test_only_a_last_and_lone_total_is_left_out(read):
    with pytest.warns(UserWarning, match="total"):
        assert read("a,b\nx,1\nTotal,1\n")["a"] == ["x"]
    assert read("a,b\nTotal,1\nx,1\nTotal,1\n")["a"] == ["Total", "x", "Total"]
