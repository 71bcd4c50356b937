import pytest

from agent.linux.volume import BlockVolume

MIB = 2**20


@pytest.fixture
def volume(tmp_path):
    (tmp_path / "device").write_bytes(b"x" * 4 * MIB)
    volume = BlockVolume(tmp_path / "device", 4 * MIB)
    yield volume
    volume.flush()


@pytest.mark.parametrize(("offset", "length"), [(7, 0), (7, 9), (MIB, MIB), (513, 3 * MIB + 1)])
def test_zeroing_touches_its_range_and_no_more(volume, offset, length):
    volume.zero(offset, length)
    same = volume.path.read_bytes() == (b"x" * offset + bytes(length)).ljust(4 * MIB, b"x")
    assert same


def test_zeroing_never_grows_a_volume(volume):
    with pytest.raises(OSError, match="ends before"):
        volume.zero(3 * MIB, MIB + 1)
