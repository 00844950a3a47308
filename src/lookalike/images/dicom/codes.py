"""Anatomy and views that are given only as codes (PS3.16), in the terms of Body Part Examined and View Position.

Every result comes from the standard's own lists. A file's Code Meaning is free text, and is never passed on.
"""

import re
from functools import cache, lru_cache

from pydicom import Dataset

# Where the usual term is not simply the code's name (Annex L), or the code is in none of pydicom's lists.
_BODY_PARTS = """
    51185008 CHEST  113345001 ABDOMEN  12921003 PELVIS  38266002 WHOLEBODY  774007 HEADNECK  417437006 NECKCHEST
    416152001 NECKCHESTABDOMEN  416319003 NECKCHESTABDPELV  416550000 CHESTABDOMEN  416775004 CHESTABDPELVIS
    818982008 ABDOMENPELVIS  1231522001 PELVISLOWEXTREMT  122494005 CSPINE  122495006 TSPINE  122496007 LSPINE
    54735007 SSPINE  1217257000 CTSPINE  1217256009 TLSPINE  1217253001 LSSPINE  70258002 ANKLE  16953009 ELBOW
    24136001 HIP  74670003 WRIST  85856004 ACJOINT  7844006 SCJOINT  39723000 SIJOINT  53620006 TMJ  661005 JAW
    59066005 MASTOID  363654007 ORBIT  42575006 SELLA  361078006 IAC  58742003 SESAMOID  45289007 PAROTID
    54019009 SUBMANDIBULAR  23451007 ADRENAL  69105007 CAROTID  81040000 PULMONARYA  2841007 RENALA
    110621006 PANCBILEDUCT  431491007 UPRURINARYTRACT  62413002 RADIUS  23416004 ULNA  110535000 RADIUSULNA
    12611008 TIBIA  110536004 TIBIAFIBULA  53840002 CALF  22943007 TRUNK  66754008 APPENDIX  78067005 PLACENTA
"""
_VIEWS = """
    399348003 AP  272479007 PA  399173006 LL  399198007 RL  399135007 LAO  399356000 RAO  399006002 LPO
    399038007 RPO  399162004 CC  399368009 MLO  399260004 ML  399352003 LM  399099002 LMO  399196006 FB
    399192008 XCCL  399101009 XCCM  399188001 SIO  441555000 ISO
"""
_LISTS = {"body_part": (_BODY_PARTS, (4031, 4030, 4)), "view": (_VIEWS, (4010, 4014))}
_OLD_SNOMED_SCHEMES = "SRT", "SNM3", "99SDM"


def term(field: str, item: Dataset) -> str:
    """The term for one item of a code sequence, or nothing if it is not the standard's."""
    scheme, value, meaning = (
        str(item.get(keyword) or "").strip()
        for keyword in ("CodingSchemeDesignator", "CodeValue", "CodeMeaning")
    )
    return _term(field, "SRT" if scheme in _OLD_SNOMED_SCHEMES else scheme, value, _letters(meaning))


@lru_cache(maxsize=1024)
def _term(field: str, scheme: str, value: str, meaning: str) -> str:
    from pydicom.sr import Code  # slow to load, and most files need none

    code = Code(value, scheme, "")  # equal to its SNOMED CT form, but with another hash
    known = _vocabulary(field)
    by_code = (name for other, _, name in known if code == other)
    by_meaning = (name for _, standard, name in known if meaning in (standard, name))
    return next(by_code, "") or next(by_meaning, "")


@cache
def _vocabulary(field: str) -> list[tuple[object, str, str]]:
    """Each code with its meaning and its term."""
    from pydicom.sr import Code, Collection

    table, groups = _LISTS[field]
    terms = dict(re.findall(r"(\d+) (\w+)", table))
    codes = [code for group in groups for code in Collection(f"CID{group}").concepts.values()]
    codes += [Code(value, "SCT", name) for value, name in terms.items()]
    return [(code, _letters(code.meaning), terms.get(code.value) or _letters(code.meaning)) for code in codes]


def _letters(text: str) -> str:
    return re.sub("[^A-Z0-9]", "", text.upper())
