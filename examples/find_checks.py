"""find_checks.py ADDRESS REPOSITORY PULL_REQUEST: lists a pull request's checks and findings.

It needs `pip install grpcio grpcio-reflection` and no generated code, and takes LOCKSTEP_TOKEN and
LOCKSTEP_CA as the command line does.
"""

import os
import sys
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)


class Service:
    """lockstep.v1.CheckService, as the server itself describes it."""

    def __init__(self, address: str) -> None:
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        authority = os.environ.get("LOCKSTEP_CA")
        if address.startswith(("unix:", "127.", "localhost:")) and not authority:
            self._channel = grpc.insecure_channel(address, options)
        else:
            tls = grpc.ssl_channel_credentials(Path(authority).read_bytes() if authority else None)
            self._channel = grpc.secure_channel(address, tls, options)
        self._pool = descriptor_pool.DescriptorPool(
            ProtoReflectionDescriptorDatabase(self._channel)
        )
        self._service = self._pool.FindServiceByName("lockstep.v1.CheckService")

    def message(self, name: str) -> Any:
        return message_factory.GetMessageClass(
            self._pool.FindMessageTypeByName(f"lockstep.v1.{name}")
        )

    def call(self, name: str, fields: Any) -> Any:
        """`fields` is a request as a dict, or for a method that takes a stream a list of them."""
        method = self._service.methods_by_name[name]
        request, response = (
            self.message(method.input_type.name),
            self.message(method.output_type.name),
        )
        sides = (method.client_streaming, method.server_streaming)
        open_call = getattr(
            self._channel, "_".join("stream" if side else "unary" for side in sides)
        )
        stub = open_call(
            f"/{self._service.full_name}/{name}", request.SerializeToString, response.FromString
        )
        body = (
            (request(**each) for each in fields) if method.client_streaming else request(**fields)
        )
        return stub(
            body, metadata=[("authorization", f"Bearer {os.environ.get('LOCKSTEP_TOKEN')}")]
        )


def main(address: str, repository: str, pull_request: str) -> None:
    service = Service(address)
    query = {"repository": repository, "pull_request": int(pull_request)}
    while True:
        page = service.call("ListChecks", query)
        for header in page.checks:
            check = service.call("GetCheck", {"id": header.id})
            print(check.id, check.Verdict.Name(check.verdict), check.request.origin.commit)
            for finding in check.findings:
                print(
                    "  ", repr(finding.stage), finding.Cause.Name(finding.cause), repr(finding.site)
                )
        if not page.next_page_token:
            return
        query["page_token"] = page.next_page_token


if __name__ == "__main__":
    main(*sys.argv[1:])
