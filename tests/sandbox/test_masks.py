import json
from ipaddress import ip_address
from uuid import UUID

import pytest

from engine.sandbox.masks import ANY_WIDTH, Masks, NoStandIn


def masks_of(values, width=ANY_WIDTH):
    return Masks(dict.fromkeys(values, width))


def test_stand_ins_are_consistent_distinct_and_new_each_time():
    values = [*range(2000), "a", "A", "Ann", "0.5", 0.5, b"a", "2020-01-01", "2020-01-01T10:00:00Z", "[1]", "007"]
    masks = masks_of(values)
    masked = [masks.mask(value) for value in values]
    assert masked == [masks.mask(value) for value in values]
    assert len({*masked, *values}) == 2 * len(values)
    assert list(map(type, masked)) == list(map(type, values))
    assert masks.mask("7") == str(masks.mask(7))
    assert masks.mask(None) is None
    assert masks_of(values).mask("Ann") != masks.mask("Ann")


@pytest.mark.parametrize(
    ("value", "read"),
    [(str(UUID(int=7)), UUID), ("192.168.0.7", ip_address), ("::1", ip_address), ("49.90", float), ("{}", json.loads)],
)
def test_a_stand_in_is_of_the_same_kind(value, read):
    assert read(masks_of([value]).mask(value)) != read(value)


def test_a_stand_in_fits_its_column_or_is_refused():
    masks = masks_of(["N1 9GU", "12"], width=4)
    assert (len(masks.mask("N1 9GU")), len(masks.mask("12"))) == (4, 4)
    with pytest.raises(NoStandIn):
        masks_of(range(10), width=1).mask(3)


def test_only_whole_telling_values_are_replaced_in_other_columns():
    masks = masks_of(["Mark", "José Ruiz", "Al", 5, 5551234567, "2020-01-01"])
    for harmless in ("Market, mark, Al, 5", 5, "2020-01-01"):
        assert masks.scrub(harmless, chased=True) == harmless
    scrubbed = json.loads(masks.scrub(json.dumps("José Ruiz\nMark: 5551234567"), chased=True))
    assert scrubbed.endswith(f": {masks.mask(5551234567)}")
    assert scrubbed.islower()


def test_a_name_shares_its_stand_in_nowhere_that_it_could_be_read_back():
    masks = masks_of(["Miles Davis", "Frank", "frank@mail.test"])
    assert masks.scrub("Frank", chased=True) not in ("Frank", masks.mask("Frank"))
    assert masks.scrub("Frank", chased=False) == "Frank"
    assert masks.scrub("Miles Davis", chased=False) not in ("Miles Davis", masks.mask("Miles Davis"))
    words = [masks.scrub(text, chased=True).split()[0] for text in ("Frank Sinatra", "Frank rang")]
    assert len({*words, "Frank", masks.mask("Frank")}) == 4
    assert masks.scrub("To frank@mail.test", chased=False) == f"To {masks.mask('frank@mail.test')}"
