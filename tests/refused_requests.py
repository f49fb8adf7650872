"""refused_requests.py ADDRESS: sends a server bad requests, and a good one twice."""

import hashlib
import sys

import grpc
from find_checks import Service

service = Service(sys.argv[1])


def send(data):
    name = hashlib.sha256(data).hexdigest()
    service.call("WriteBlobs", [{"blob": name, "data": data}])
    return name


def submit(*files, root=b"/t", key=""):
    tree = service.message("Files")(files=[{"path": b"/t", "kind": "FOLDER"}, *files])
    request = {
        "command": [b"true"],
        "directory": b"/t",
        "root": root,
        "tree": [send(tree.SerializeToString())],
    }
    return service.call("SubmitCheck", {"request": request, "retry_key": key})


def refusal(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except grpc.RpcError as error:
        return error.details()
    raise AssertionError(f"accepted: {arguments}")


link = {"path": b"/t/link", "kind": "LINK", "target": b"."}
for files, reason in [
    ([{"path": b"/t/../x", "kind": "REGULAR"}], "not absolute and plain"),
    ([{"path": b"/x", "kind": "REGULAR"}], "outside the tree"),
    ([link | {"target": b"../x"}], "link out of the tree"),
    ([link | {"target": b"/x"}], "link out of the tree"),
    ([link, {"path": b"/t/up", "kind": "LINK", "target": b"link/.."}], "link out of the tree"),
    ([link, {"path": b"/t/link/x", "kind": "REGULAR"}], "does not follow its folder"),
    ([link, link | {"kind": "FOLDER"}], "listed twice"),
    ([{"path": b"/t/x", "kind": "REGULAR", "size": 2**63}], "chunks do not fit"),
    ([{"path": b"/t/x", "kind": "REGULAR", "size": 1, "chunks": ["00"]}], "no blob 00"),
]:
    assert reason in refusal(submit, *files), files
assert "root other than /" in refusal(submit, root=b"/")
assert "other content" in refusal(service.call, "WriteBlobs", [{"blob": "00", "data": b"x"}])
assert "at most 1 MiB" in refusal(send, bytes(2**20 + 1))
in_place = {"command": [b"true"], "directory": b"/tmp"}
assert "owner" in refusal(lambda: list(service.call("RunCheck", in_place)))
assert "owner" in refusal(service.call, "Compile", in_place | {"in_place": True})
assert submit(key="once").id == submit(key="once").id
