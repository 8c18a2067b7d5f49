"""Ranked search without models that work. tests/meaning has the tests with real ones."""

import json
from pathlib import Path

import pytest

from backtrail import BacktrailError
from backtrail_service.meaning import folder
from backtrail_service.meaning.catalogue import ENGLISH, MULTILINGUAL, RERANKER
from tests.support.logs import CLAUDE, claude

CACHE = ".cache/backtrail/models"


@pytest.fixture
def home(home):
    home.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u1", "The heron stands in the weir")])
    return home


def write_damaged(home, *models, place=CACHE):
    for model in models:
        for name in ("model.onnx", "tokenizer.json", "manifest.json"):
            home.write(f"{place}/{model.name}/{name}", "{}")


def test_without_models_a_ranked_search_says_nothing_of_them(home):
    done = home.run("search", "--ranked", "where is the heron", "--json")
    assert done.returncode == 0
    assert "meaning" not in json.loads(done.stdout)
    assert done.stderr == ""


def test_status_and_index_say_how_to_get_missing_models(home):
    status = home.run("model", "status")
    assert status.returncode == 1
    assert "backtrail model install" in status.stderr
    index = home.run("model", "index")
    assert index.returncode == 4
    assert "backtrail model install" in index.stderr


@pytest.mark.parametrize(
    ("present", "settings", "cause"),
    [
        ((RERANKER, ENGLISH), {}, "is damaged"),
        ((ENGLISH,), {}, f"{RERANKER.name} is not installed"),
        ((RERANKER, ENGLISH), {"multilingual": True}, f"{MULTILINGUAL.name} is not installed"),
    ],
)
def test_a_model_that_cannot_be_used_gives_one_note_and_the_order_by_words(home, present, settings, cause):
    write_damaged(home, *present)
    home.configure(**settings)
    done = home.run("search", "--ranked", "where is the heron")
    assert done.returncode == 0
    assert "weir" in done.stdout
    assert done.stderr.count(cause) == 1
    assert cause in home.client.model_status().problem
    assert cause in home.client.memory.search("heron").meaning.problem
    assert cause not in home.run("search", "--ranked", "--words-only", "where is the heron").stderr
    assert not home.client.memory.search("heron", words_only=True).meaning.problem


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setattr(folder, "find_spec", lambda name: name != "onnxruntime")
    with pytest.raises(folder.ModelError, match=r"backtrail\[meaning\]"):
        folder.Models(Path("/nowhere")).check()


def test_files_that_are_not_the_publishers_are_not_installed(home):
    write_damaged(home, RERANKER, ENGLISH, place="stick")
    home.write("stick/model.safetensors", "weights")
    with pytest.raises(BacktrailError, match="hf download"):
        home.client.install_models("stick").finish()
    assert list((home.path / CACHE).iterdir()) == []


@pytest.mark.slow
def test_the_download_goes_by_the_callers_variables(home, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(BacktrailError, match=r"(?i)offline.*--from FOLDER"):
        home.client.install_models().finish()


def test_remove_deletes_only_the_models_in_the_callers_folder(home, monkeypatch):
    monkeypatch.setenv("BACKTRAIL_MODELS", "~/mine")
    write_damaged(home, RERANKER, MULTILINGUAL, place="mine")
    home.write("mine/notes.txt", "keep me")
    assert home.run("model", "remove").returncode == 0
    assert [path.name for path in (home.path / "mine").iterdir()] == ["notes.txt"]
