"""Which Field is meant, and which key it is sent. Nothing here opens a connection."""

import pytest

import attune
from attune._address import locate
from attune_protocol.local import KEY_FILE, URL_FILE

LOCAL = "http://127.0.0.1:9001"


@pytest.fixture
def local_field(tmp_path, monkeypatch):
    (tmp_path / URL_FILE).write_text(f"{LOCAL}\n")
    (tmp_path / KEY_FILE).write_text("local-key\n")
    monkeypatch.setenv("ATTUNE_DATA_DIR", str(tmp_path))


def found(url=None, token=None):
    address = locate(url, token)
    return str(address.url), address.token


@pytest.mark.parametrize("url", [None, LOCAL, f"{LOCAL}/", "http://localhost:9001"])
def test_the_local_field_needs_no_key(local_field, url):
    assert found(url) == (LOCAL, "local-key")


@pytest.mark.parametrize("url", ["http://field.example:9001", "http://127.0.0.1:9002", f"{LOCAL}/other"])
def test_the_local_key_goes_nowhere_else(local_field, monkeypatch, url):
    monkeypatch.setenv("ATTUNE_OPERATOR_TOKEN", "operator-key")
    with pytest.raises(attune.Unauthenticated, match="not the local Field"):
        found(url)
    monkeypatch.setenv("ATTUNE_URL", url)
    with pytest.raises(attune.Unauthenticated, match="not the local Field"):
        found()


def test_arguments_beat_variables_which_beat_the_local_field(local_field, monkeypatch):
    monkeypatch.setenv("ATTUNE_URL", "https://env.example")
    monkeypatch.setenv("ATTUNE_TOKEN", "env-key")
    assert found() == ("https://env.example", "env-key")
    assert found("https://given.example", "given-key") == ("https://given.example", "given-key")


def test_with_no_field_at_all_the_error_says_how_to_start_one():
    with pytest.raises(attune.Unreachable) as missing:
        found()
    assert "attune serve" in missing.value.suggested_action


@pytest.mark.parametrize("url", ["localhost:8420", "ftp://field.example", "http://", "http://a:b", "http://a:99999"])
def test_a_malformed_url_is_refused(url):
    with pytest.raises(attune.InvalidPayload, match="must look like"):
        found(url, "key")


def test_a_malformed_key_is_refused_and_not_repeated():
    with pytest.raises(attune.Unauthenticated) as refused:
        found(LOCAL, "secret\nkey")
    assert "secret" not in str(refused.value)


def test_an_empty_key_does_not_become_the_operators(local_field, monkeypatch):
    with pytest.raises(attune.Unauthenticated, match="empty"):
        locate(None, "")
    monkeypatch.setenv("ATTUNE_TOKEN", " ")
    with pytest.raises(attune.Unauthenticated, match="unset ATTUNE_TOKEN"):
        locate(None, None)
