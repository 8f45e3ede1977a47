"""Debian mirrors and snapshot archives on loopback."""

from urllib.parse import unquote, urlsplit

from support.registry import Handler, Server


class Files(Server):
    """Serves `files`, which are bytes by path."""

    def __init__(self, files):
        self.files = files
        super().__init__(FilesHandler)
        self.url = f"http://{self.host}"


class FilesHandler(Handler):
    def do_GET(self):
        content = self.server.owner.files.get(unquote(urlsplit(self.path).path))
        self.answer(404 if content is None else 200, content or b"")


def debs_of(lock, folder):
    """The bytes of each of a lock's files by its path, from a folder that names them by hash."""
    debs = [deb for deb in lock["debs"].values() if "file" in deb]
    return {f"/{deb['file']}": (folder / deb["sha256"]).read_bytes() for deb in debs}


def as_snapshot(lock, debs):
    """Those files where Debian's service has them."""
    files = {}
    for deb in (deb for deb in lock["debs"].values() if "file" in deb):
        archive = "debian-security" if deb["file"].startswith("pool/updates/") else "debian"
        files[f"/archive/{archive}/{deb['snapshot']}/{deb['file']}"] = debs[f"/{deb['file']}"]
    return files


def flipped(content):
    return content[:-1] + bytes([content[-1] ^ 1])
