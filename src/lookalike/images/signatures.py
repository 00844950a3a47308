"""What a file is, told from its first bytes; and which names promise a picture."""

import re
import zlib

_NIFTI = rb"(?:\x5c\x01\0\0|\0\0\x01\x5c).{340}n[+i]1\0|(?:\x1c\x02\0\0|\0\0\x02\x1c)n[+i]2\0"
_PACKET = rb"G[\0-\x7f].[\x10-\x3f]"
GZIP = b"\x1f\x8b"
VIDEO_DEMUXERS = {
    "MP4": "mov",
    "MOV": "mov",
    "MKV": "matroska",
    "WEBM": "matroska",
    "AVI": "avi",
    "WMV": "asf",
    "FLV": "flv",
    "MTS": "mpegts",
    "MPEG": "mpeg",
    "M2V": "mpegvideo",
}
"""FFmpeg's name for each video format. It is never left to guess, as it would follow a playlist."""
_DICOM_VIDEO = re.compile(rb"\x02\0\x10\0UI..1\.2\.840\.10008\.1\.2\.4\.10[0-8]", re.DOTALL)
STREAMED = ("NIFTI", *VIDEO_DEMUXERS)
"""The formats that are read from their file in parts, since they can be larger than memory."""

# The first match wins. Names are Pillow's where Pillow reads the format, but the patterns are stricter
# than its own, which take any text that begins with "BM" or "P1". Formats that need an outside program
# (EPS, WMF) are absent, so they are never opened.
_SIGNATURES = {
    # First, because a DICOM preamble may hold anything, even a TIFF header.
    "DICOM": rb"(?:.{128})?DICM[\0\x02\x08][\0\x08]",
    "NIFTI": _NIFTI,
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "RAW": rb"II\*\0.{4}CR\x02|.{4}ftypcrx |II\x1a\0\0\0HEAPCCDR|FUJIFILMCCD-RAW|(?:IIR[OS]|MMOR).?\0|IIU\0"
    rb"|\0MRM|FOVb.\0|II\*\0.{4}IIII",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "GIF": rb"GIF8[79]a(?![ -~\s]{7})",
    "WEBP": rb"RIFF.{4}WEBP",
    "AVIF": rb"\0...ftyp(?:avi[fs]|m[is]f1(?:.{4}){1,6}avi[fs])",
    "HEIF": rb"\0...ftyp(?:he[iv][cxms]|m[is]f1)",
    "MOV": rb"\0...(?:ftypqt  |moov\0...(?:mvhd|cmov|prfl)|(?:wide|free|skip).{4}mdat)|[\0-\x08]...mdat",
    "MP4": rb"\0\0..ftyp",
    "WEBM": rb"\x1a\x45\xdf\xa3.{1,48}webm",
    "MKV": rb"\x1a\x45\xdf\xa3.{1,48}matroska",
    "AVI": rb"RIFF.{4}AVI ",
    "WMV": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "FLV": rb"FLV\x01.\0\0\0\x09",
    # Packets of one length begin with G. The first few have tables, whose padding or zeros no text has.
    "MTS": rb"(?=.{0,940}[\0\xff])(?:(?:G.{187}){5}|(?:.{4}G.{187}){5})",
    "MPEG": rb"\0\0\x01\xba",
    "M2V": rb"\0\0\x01\xb3",
    "JPEG2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "DIB": rb"(?:[\x28\x34\x38\x40\x6c\x7c]\0\0\0..\0\0.{4}|\x0c\0\0\0.{4})\x01\0[\x01\x04\x08\x10\x18\x20]\0",
    "PSD": rb"8BPS\0",
    "QOI": rb"qoif\0",
    "PPM": rb"P[1-6f](?:(?:\s|#[^\r\n]*+)++\d++){2}(?:\s|#[^\r\n]*+)++[-\d\0-\x1f\x80-\xff]|P4\s+\d+\s+\d+\s",
    "ICO": rb"\0\0\x01\0[^\0]\0...[\0\xff][\0\x01]\0",
    "CUR": rb"\0\0\x02\0[^\0]\0",
    "ICNS": rb"icns\0",
    "PCX": rb"\x0a[\0\x02\x03\x05][\0\x01][\x01\x02\x04\x08]",
    "DCX": rb"\xb1\x68\xde\x3a",
    "DDS": rb"DDS \x7c\0\0\0",
    "BLP": rb"BLP[12][\0\x01]\0\0\0",
    "FITS": rb"SIMPLE  = +T",
    "FLI": rb".{4}[\x11\x12]\xaf.{6}\x08\0[\0\x03]\0",
    "FTEX": rb"FTEX.\0\0\0",
    "GBR": rb"\0\0..\0\0\0(?:\x02.{12}GIMP|\x01\0\0..\0\0..\0\0\0[\x01\x04][ -~]+\0)",
    "IM": rb"Image type: [^\n]+ image\r?\n",
    "IMT": rb"(?:\*[^\n]*\n)*width \d+\nheight \d+\npixel n8\n",
    "MCIDAS": rb"\0{7}\x04.{32}\0\0\0[\x01\x02\x04]",
    "MSP": rb"(?:DanM|LinS).[\0-\x08]",
    "PIXAR": rb"\x80\xe8\0\0",
    "SGI": rb"\x01\xda[\0\x01][\x01\x02]\0",
    "SPIDER": rb"\0\0\x80\x3f.{12}\0\0\x80\x3f\0{4}|\x3f\x80\0\0.{12}\x3f\x80\0{6}",
    "SUN": rb"\x59\xa6\x6a\x95",
    "XBM": rb"\s*#define[ \t]+\S*_width[ \t]+\d+\s+#define[ \t]+\S*_height",
    "XPM": rb"/\* XPM \*/",
    "XVTHUMB": rb"P7 332",
    "PCD": rb".{2048}PCD_IPI",
    "TGA": rb".(?:\0[\x02\x03\x0a\x0b]\0{4}.|\x01[\x01\x09].{4}[\x0f\x10\x18\x20]).{4}(?:(?!\0\0)..){2}"
    rb"[\x01\x08\x10\x18\x20][\0-\x3f]",
    # No preamble: an element of group 2 or 8, with its type or a short length, in either byte order.
    "BARE_DICOM": rb"[\x02\x08]\0[\0-\x20]\0(?:[A-Z]{2}.\0|.\0\0\0)|\0\x08\0[\0-\x20][A-Z]{2}\0",
    "JXL": rb"\0\0\0\x0cJXL \r\n\x87\n|\xff\x0a",
    # A capture that starts in mid-packet has no tables in view, so it must show more packets, with valid headers.
    "BARE_MTS": rb"(?=.*[\0\xff]).{1,191}?(?:(?:%b.{184}){20}|(?:%b.{188}){20})" % (_PACKET, _PACKET),
}
_SIGNATURE = re.compile(
    b"|".join(b"(?P<%b>%b)" % (kind.encode(), pattern) for kind, pattern in _SIGNATURES.items()), re.DOTALL
)
HEAD_BYTES = 4096

_RAW_ENDINGS = (
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .iiq .k25 .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf "
    ".raw .rw2 .rwl .sr2 .srf .srw .x3f"
)
_OTHER_ENDINGS = (
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .gif .webp .bmp .dib .tif .tiff .btf .heic .heif .hif .avif "
    ".jp2 .j2k .j2c .jpf .jpx .jxl .dcm .dicom .ima .psd .qoi .pbm .pgm .ppm .pnm .pfm .ico .cur .icns "
    ".pcx .dcx .dds .fits .sgi .ras .tga .xbm .xpm .pcd .nii .nii.gz"
)
DEVELOPED_EXTENSIONS = (".jpg", ".jpeg", ".heic", ".heif", ".hif")  # what cameras save beside a RAW file
# Not .ts and .mts, which TypeScript uses too.
_VIDEO_ENDINGS = ".mp4 .m4v .mov .3gp .3g2 .mkv .webm .avi .wmv .flv .m2ts .mpg .mpeg .m2v .vob"
_VIDEO_EXTENSIONS = tuple(_VIDEO_ENDINGS.split())
_RAW_EXTENSIONS = tuple(_RAW_ENDINGS.split())
_EXTENSIONS = (*_OTHER_ENDINGS.split(), *_RAW_EXTENSIONS, *_VIDEO_EXTENSIONS)


def identify(data: bytes) -> str | None:
    """The format that these first bytes announce. Many RAW files announce TIFF."""
    if data.startswith(GZIP):
        return "NIFTI" if re.match(_NIFTI, _inflated_head(data), re.DOTALL) else None
    match = _SIGNATURE.match(data, 0, HEAD_BYTES)
    return str(match.lastgroup).removeprefix("BARE_") if match else None


def _inflated_head(data: bytes) -> bytes:
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(data[:HEAD_BYTES], 348)
    except zlib.error:
        return b""


def is_streamed(head: bytes) -> bool:
    """Whether it is a volume or a video."""
    return identify(head) in STREAMED or is_video(head)


def is_video(head: bytes) -> bool:
    """Whether it is in a video's container, which may yet hold only sound."""
    kind = identify(head)
    return kind in VIDEO_DEMUXERS or (kind == "DICOM" and bool(_DICOM_VIDEO.search(head, 0, HEAD_BYTES)))


def is_video_name(name: str) -> bool:
    return name.lower().endswith(_VIDEO_EXTENSIONS)


def could_be_image(name: str, head: bytes) -> bool:
    """False only if neither the extension nor the first `HEAD_BYTES` suggest a picture."""
    return name.lower().endswith(_EXTENSIONS) or identify(head) is not None


def is_raw_name(name: str) -> bool:
    return name.lower().endswith(_RAW_EXTENSIONS)
