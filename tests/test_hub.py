import huggingface_hub as hf

from drivegen import hub


def test_a_mirrors_endless_wait_is_cut_to_one_that_sockets_accept(monkeypatch):
    monkeypatch.setattr(hf.constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(hf, "get_hf_file_metadata", lambda *_, **__: None)
    monkeypatch.setattr(hf, "hf_hub_download", lambda *_: str(hf.constants.HF_HUB_ETAG_TIMEOUT))
    assert int(hub.fetch_file("owner/model", "weights").name) * 1000 < 2**31
