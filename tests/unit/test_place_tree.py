import glob
import itertools
import os

from backtrail_service.sources.place_tree import PlaceTree

FILES = ("a/a/a", "a/.b/c", "b [1]/a", "c")
SEGMENTS = ("a", "c", "*", ".?", "**", glob.escape("b [1]"))


def places_in(folder):
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "a/c").symlink_to(folder / "b [1]")
    paths = (path for length in (1, 2, 3) for path in itertools.product(SEGMENTS, repeat=length))
    return {str(folder.joinpath(*path)) for path in paths}


def matches_something(place):
    return any(map(os.path.exists, glob.glob(place, recursive=True, include_hidden=True)))


def test_only_places_that_match_nothing_are_ruled_out(tmp_path):
    places = places_in(tmp_path)
    matching = {place for place in places if matches_something(place)}
    possible = PlaceTree(places).possible(unlisted=())
    assert matching <= possible
    assert [place for place in possible - matching if "**" not in place and not place.endswith("*")] == []


def test_a_folder_that_is_not_listed_may_hold_anything(tmp_path):
    place = str(tmp_path / "*" / "chats")
    tree = PlaceTree([place])
    assert tree.possible(unlisted=()) == set()
    assert tree.possible(unlisted={str(tmp_path)}) == {place}
