"""Corpora whose text stands inside markup: catalogues, subtitles, test sets, treebanks and documents."""

import gzip
import json
import random

import docx
import pytest

from mlpt.data.readers.aligned import wmt_segments
from mlpt.data.readers.files import BLOCK_BYTES, File
from mlpt.support.errors import UserError
from tests.data.helpers import pairs, read, write

WATER = {"en": "Boil the water.", "sw": "Chemsha maji."}
XLIFF_1 = """<xliff version="1.2"><file source-language="en-US" target-language="sw"><body>
<trans-unit><source>Boil <g id="1">the</g><x id="2"/>water.</source><target>Chemsha&#xB;maji.</target>
  <alt-trans><target>Pika maji.</target></alt-trans></trans-unit>
<trans-unit><source>Sit.</source><target state="needs-review-translation">Simama.</target></trans-unit>
</body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" srcLang="en" trgLang="sw"><file><unit><notes><note>A note</note></notes>
<segment><source>Boil <pc id="1">the</pc> water.</source><target>Chemsha <pc id="1">maji</pc>.</target></segment>
<ignorable><source> </source></ignorable><segment><source>Sit.</source></segment></unit></file></xliff>"""
PO = 'msgid "Boil the "\n"water."\nmsgstr "Chemsha maji."\n\n#, fuzzy\nmsgid "Sit."\nmsgstr "Simama."\n\n#~ msgid "Old"'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xlf", XLIFF_1),
        ("a.xliff", XLIFF_2),
        ("a.sw.xlf", XLIFF_1.replace(' target-language="sw"', "")),
        ("a.po", f'msgid ""\nmsgstr "Language: sw_KE\\n"\n\n{PO}'),
        ("sw.po", PO),
        ("sw/LC_MESSAGES/cat.po", PO),
    ],
)
def test_a_catalogue_gives_only_its_finished_translations(tmp_path, name, text):
    assert read(write(tmp_path / name, [text])) == [WATER, {"en": "Sit.", "sw": ""}]


def test_a_catalogue_that_states_no_language_takes_the_users(tmp_path):
    with pytest.raises(UserError, match="does not show two languages"):
        read(path := write(tmp_path / "messages.po", [PO]))
    assert read(f"en,sw={path}")[0] == WATER


def test_a_po_file_loses_its_access_keys_and_pairs_the_form_for_one(tmp_path):
    header = 'msgid ""\nmsgstr "Language: lv\\nPlural-Forms: nplurals=3; plural=n==0 ? 0 : n==1 ? 1 : 2;\\n"'
    plural = 'msgid "One file"\nmsgid_plural "Files"\nmsgstr[0] "Nav"\nmsgstr[1] "Viens fails"\nmsgstr[2] "Faili"'
    others = 'msgid "_Open"\nmsgstr "At_vērt"', 'msgid "translator-credits"\nmsgstr "Anna"'
    found = read(write(tmp_path / "a.po", [header, plural, *others]))
    assert found == [{"en": "One file", "lv": "Viens fails"}, {"en": "Open", "lv": "Atvērt"}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "windows-1252"])
@pytest.mark.parametrize("control", ["\v", "&#x0B;", "&#31;"])
def test_a_control_character_in_tmx_is_a_space_wherever_a_block_ends(tmp_path, encoding, control):
    start = (
        f'<?xml version="1.0" encoding="{encoding}"?><tmx><tu><tuv lang="en"><seg>Open</seg></tuv><tuv lang="de"><seg>'
    )
    for shift in range(6):
        padding = " " * (BLOCK_BYTES - len(start) - len("Offne") - shift)
        (tmp_path / "a.tmx").write_bytes(f"{start}{padding}Öffne{control}es</seg></tuv></tu></tmx>".encode(encoding))
        assert read(tmp_path / "a.tmx") == [{"en": "Open", "de": "Öffne es"}]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("shape", ["flat", "nested", "wrapped"])
def test_a_json_array_of_many_blocks(tmp_path, indent, shape):
    rows = [{"en": f"{en} ], {{", "de": de} for en, de in pairs(1500)]
    saved = {"flat": rows, "nested": [{"translation": row} for row in rows], "wrapped": {"data": rows}}[shape]
    assert read(write(tmp_path / "a.json", [json.dumps(saved, indent=indent)])) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[ROW, ROW", "record 2: not whole"),
        ('[ROW, ["a", "b"]]', "record 2: not an object"),
        ("[ROW]\n[ROW]", "goes on"),
    ],
)
def test_a_broken_json_array_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path / "a.json", [text.replace("ROW", json.dumps(WATER))]))


def subtitles(path, cues):
    def clock(seconds):
        return f"{int(seconds // 3600):02}:{int(seconds // 60 % 60):02}:{seconds % 60:06.3f}"

    timed = [
        f"{number}\n{clock(start)} --> {clock(end)}\n{text}\n" for number, (start, end, text) in enumerate(cues, 1)
    ]
    return write(path, ["WEBVTT\n"] * (path.suffix == ".vtt") + timed)


def film(seed, count=300):
    draw, cues, now = random.Random(seed), [], 10.0
    for number in range(count):
        cues.append((start := now + draw.uniform(0.1, 4), now := start + draw.uniform(1.5, 5), f"Line {number}."))
    return cues


@pytest.mark.parametrize(("speed", "delay"), [(1, 0), (1, 2.5), (1, -7), (25 / 23.976, 30)])
@pytest.mark.parametrize("seed", range(3))
def test_subtitles_are_matched_by_time_with_cues_missing(tmp_path, seed, speed, delay):
    draw, cues = random.Random(seed), film(seed)
    kept = [[cue for cue in cues if draw.random() > 0.1] for _ in range(2)]
    moved = [(*(time * speed + delay + draw.uniform(-0.2, 0.2) for time in cue[:2]), cue[2]) for cue in kept[1]]
    rows = read(subtitles(tmp_path / "a.en.srt", kept[0]), subtitles(tmp_path / "a.sw.vtt", moved))
    both = [cue[2] for cue in kept[0] if cue in kept[1]]
    assert [row for row in rows if all(row.values())] == [{"en": text, "sw": text} for text in both]
    assert len(rows) == len({*kept[0], *kept[1]})


def test_cues_that_are_cut_otherwise_make_one_pair(tmp_path):
    english = [(1, 3, "Boil the water."), (3, 5, "<i>Drink it.</i>"), (6, 8, "If it rains,"), (8, 10, "we stay.")]
    swahili = [(1, 5, "- Chemsha maji.\n- Yanywe."), (6, 8, "Tutabaki"), (8, 10, "mvua ikinyesha.")]
    assert read(subtitles(tmp_path / "a.en.srt", english), subtitles(tmp_path / "a.sw.srt", swahili)) == [
        {"en": "Boil the water. Drink it.", "sw": "Chemsha maji. Yanywe."},
        {"en": "If it rains, we stay.", "sw": "Tutabaki mvua ikinyesha."},
    ]


def test_the_subtitles_of_another_film_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"times of .* do not match"):
        read(subtitles(tmp_path / "a.en.srt", film(1)), subtitles(tmp_path / "a.sw.srt", film(2)))


def test_iwslt_test_sets_and_training_files(tmp_path):
    xml = '<mteval><refset><doc docid="1"><title>Wells</title>\n<seg id="1"> {} </seg></doc></refset></mteval>'
    assert read(*(write(tmp_path / f"tst.en-sw.{code}.xml", [xml.format(WATER[code])]) for code in WATER)) == [WATER]
    about = {"en": ["<talkid>7</talkid>"], "sw": ["<talkid>7</talkid>", '<translator href="x">Juma</translator>']}
    assert read(*(write(tmp_path / f"train.tags.en-sw.{code}", [*about[code], WATER[code]]) for code in WATER)) == [
        WATER
    ]


def test_every_reference_of_a_test_set_is_listed_and_the_first_is_its_text(tmp_path):
    documents = [f'<DOC docid="a" sysid={name}><seg id=7>{name} &#233;</seg></DOC>' for name in "AB"]
    sgml = write(tmp_path / "a.de.sgm", ["<refset>", *documents, "</refset>"])
    sides = [f'<ref lang="de" translator="{name}"><p><seg id="7">{name} é</seg></p></ref>' for name in "AB"]
    xml = write(tmp_path / "a.xml", ['<dataset><doc id="a">', *sides, "</doc></dataset>"])
    for path in (sgml, xml):
        found = [(own.side, own.author, own.document, own.id, own.text) for own in wmt_segments(File(path=path))]
        assert found == [("ref", name, "a", "7", f"{name} é") for name in "AB"]
        assert read(path, role="mono") == [{"de": "A é"}]


def test_a_treebank_gives_its_text_or_spells_it_from_its_words(tmp_path):
    words = ("1-2", "Im", "_"), ("1", "In", "_"), ("2", "dem", "_"), ("2.1", "ist", "_"), ("3", "Haus", "SpaceAfter=No")
    lines = ["\t".join([number, form, *"_" * 7, notes]) for number, form, notes in (*words, ("4", ".", "_"))]
    text = "\n".join(["# text_en = Here.", "# text = Hier.", lines[1], "", *lines])
    (path := tmp_path / "de_gsd-ud-train.conllu.gz").write_bytes(gzip.compress(text.encode()))
    assert read(path, role="mono") == [{"de": "Hier."}, {"de": "Im Haus."}]


def test_documents_give_their_paragraphs_without_markup(tmp_path):
    credits = "##\n* License: [CC-BY]\n* Translated By: Juma\n* Language: sw"
    word = docx.Document()
    word.add_heading("Maji")
    word.add_paragraph("Chemsha ").add_run("maji.").bold = True
    word.save(tmp_path / "a.sw.docx")
    markdown = write(tmp_path / "a.sw.md", ["# Maji", "##", "Chemsha", "[**maji**](a.html).", "", credits])
    html = write(tmp_path / "a.sw.html", ["<style>p {}</style><h1>Maji</h1><p>Chemsha <b>ma</b>ji.</p>"])
    for path in (markdown, html, tmp_path / "a.sw.docx"):
        assert read(path, role="mono") == [{"sw": "Maji"}, {"sw": "Chemsha maji."}]
    with pytest.raises(UserError, match=r"same number of paragraphs.*--documents"):
        read(write(tmp_path / "a.en.md", ["Water"]), markdown)
