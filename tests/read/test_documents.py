import struct
import zlib

import formats
import fuzz
import numpy as np
import pytest
from scenes import G, overall, write

import fpeval

YAML_BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 12)
)
XML_BOMB = '<!DOCTYPE a [<!ENTITY a0 "xxxxxxxxxx">{}]><annotations>&a9;</annotations>'.format(
    "".join(f'<!ENTITY a{n} "{f"&a{n - 1};" * 10}">' for n in range(1, 10))
)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("d.yaml", YAML_BOMB, "expands to over the limit"),
        ("d.yaml", "names: " + "[" * 5000 + "]" * 5000, "nest"),
        ("d.yaml", "val: images/val\nnc: 999999999", "classes is above the limit"),
        ("d.json", '{"info": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested deeper"),
        ("d.xml", XML_BOMB, "(?i)entit"),
        ("d.xml", "<a>" * 5000 + "</a>" * 5000, "(?i)depth"),
    ],
    ids=["aliases", "deep YAML", "classes", "deep JSON", "entities", "deep XML"],
)
def test_files_beyond_the_limits_are_refused(tmp_path, name, text, message):
    formats.yolo(tmp_path)
    with pytest.raises(fpeval.InputError, match=message):
        overall(write(tmp_path / name, text), {})


def test_an_external_entity_is_not_read(tmp_path):
    secret = write(tmp_path / "secret.txt", "smoke")
    text = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]><annotation><filename>&e;</filename></annotation>'
    with pytest.raises(fpeval.InputError, match="entity declarations are not allowed"):
        overall(write(tmp_path / "a.xml", text), {})


def test_yaml_runs_no_code(tmp_path):
    data, marker = formats.yolo(tmp_path), tmp_path / "ran"
    write(
        data,
        data.read_text()
        + f"x: !!python/object/apply:os.mkdir ['{marker}']\ndownload: open('{marker}', 'w')",
    )
    assert overall(data, {})["boxes"]["fn"] == 3
    assert not marker.exists()


def test_too_many_boxes_in_one_image():
    with pytest.raises(fpeval.InputError, match="more boxes than the limit of 50,000"):
        overall([[]], [np.tile([*G, 0.9, 0], (50_001, 1))])


def test_too_many_pixels(tmp_path):
    data, header = (
        formats.yolo(tmp_path),
        b"IHDR" + struct.pack(">IIBBBBB", 40_000, 40_000, 8, 0, 0, 0, 0),
    )
    chunks = (
        struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    )
    write(tmp_path / "images/val/huge.png", b"\x89PNG\r\n\x1a\n" + chunks)
    with pytest.raises(fpeval.InputError, match=r"huge\.png: 40000x40000 is above the limit"):
        overall(data, {})


@pytest.mark.parametrize("name", fuzz.READERS)
def test_a_damaged_file_gives_a_result_or_a_clear_error(tmp_path, name):
    outcomes = fuzz.fuzz(name, tmp_path, trials=80, seed=0)
    assert outcomes["refused"] > 0
    assert outcomes.keys() <= {"read", "refused"}
