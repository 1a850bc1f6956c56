import re

from support.catalog import phrase_templates, source_texts

from assay.records.messages import chinese_catalog


def test_every_text_has_chinese_and_no_chinese_is_left_over():
    texts, catalog = source_texts(), chinese_catalog()
    assert {text: str(path) for text, path in texts.items() if text not in catalog} == {}
    assert catalog.keys() - texts.keys() == set()


def test_translations_keep_their_placeholders():
    for english, chinese in chinese_catalog().items():
        assert set(re.findall(r"\{\w+\}", english)) == set(re.findall(r"\{\w+\}", chinese)), english


def test_a_phrase_names_each_value_once_and_plainly():
    for english in phrase_templates():
        for template in (english, chinese_catalog().get(english, english)):
            names = re.findall(r"\{(\w+)\}", template)
            assert len(set(names)) == template.count("{"), template


def test_translations_keep_the_places_in_their_commands():
    for english, chinese in chinese_catalog().items():
        assert sorted(re.findall(r"SUITE|DIR\b", english)) == sorted(re.findall(r"SUITE|DIR\b", chinese, re.A)), english
