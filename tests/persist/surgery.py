"""Reads and rewrites model files from the documented format alone."""

import hashlib
import io
import json
import zipfile

import numpy as np


def opened(data):
    """The manifest, and the arrays by number."""
    with np.load(io.BytesIO(data), allow_pickle=False) as members:
        arrays = {int(name): members[name] for name in members.files if name.isdigit()}
        return json.loads(members["streamlearn.json"]), arrays


def sealed(manifest, arrays, compression=zipfile.ZIP_STORED):
    """A file with a valid checksum, whatever it holds."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr("streamlearn.json", json.dumps(manifest))
        for number, array in arrays.items():
            with archive.open(f"{number}.npy", "w") as member:
                np.save(member, array)
        archive.comment = b"streamlearn sha256 " + bytes(64)
    return resealed(file.getvalue())


def resealed(data):
    return data[:-64] + hashlib.sha256(data[:-64]).hexdigest().encode()
