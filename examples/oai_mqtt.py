"""Feeds the server from the MQTT topic of an OpenAirInterface channel-charting xApp.

    pip install paho-mqtt
    adapos serve model.onnx        # or, on the first day: --site site.json --record day1/
    python examples/oai_mqtt.py --broker 127.0.0.1:1883 --url http://127.0.0.1:8000

Each message is one antenna's power, with no phase, time or device. So the site file says "phase": false and
names each antenna SOURCE-INDEX, the server gathers the messages by arrival, and only one device may send.
"""

import argparse
import json
import os
import sys
from typing import Any

import httpx
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion


def as_link(payload: bytes | bytearray, taps: int, first_tap: int) -> dict[str, Any]:
    """One version of the xApp sends part of its buffer as `shifted_cir`, and one all of it as `srs_cir`."""
    message = json.loads(payload)
    power = message["shifted_cir"] if "shifted_cir" in message else message["srs_cir"]
    circular = power[first_tap:] + power[:first_tap]
    return {"antenna": f"{message['source']}-{message['antenna_index']}", "power": circular[:taps]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--broker", default="127.0.0.1:1883", metavar="HOST:PORT")
    parser.add_argument("--topic", default="cc_xapp")
    parser.add_argument("--url", default="http://127.0.0.1:8000", help="its key is read from ADAPOS_API_KEY")
    parser.add_argument("--device", default="ue", help="the name to give the one device")
    parser.add_argument("--first-tap", type=int, default=0, help="where the site's taps begin in the buffer")
    options = parser.parse_args()

    key = os.environ.get("ADAPOS_API_KEY")
    headers = {"authorization": f"Bearer {key}"} if key else {}
    server = httpx.Client(base_url=options.url, headers=headers, trust_env=False)

    def forward(client: Client, taps: int, message: MQTTMessage) -> None:
        try:
            link = as_link(message.payload, taps, options.first_tap)
            answer = server.post("/v1/reports", json={"device": options.device, "links": [link]}).json()
        except (ValueError, KeyError, TypeError, httpx.HTTPError) as error:
            answer = {"error": repr(error)}
        if "error" in answer:
            print(f"skipped a message: {answer['error']}", file=sys.stderr)
        elif answer["fix"]:  # the fixes of incomplete snapshots are only in /v1/positions and its stream
            print(json.dumps(answer["fix"]), flush=True)

    broker = Client(CallbackAPIVersion.VERSION2)
    broker.on_connect = lambda *_: broker.subscribe(options.topic)  # type: ignore[assignment]
    broker.on_subscribe = lambda *_: print(f"listening to {options.topic}", file=sys.stderr)
    broker.on_message = forward
    host, _, port = options.broker.partition(":")
    try:
        broker.user_data_set(server.get("/v1/model").raise_for_status().json()["site"]["taps"])
        broker.connect(host, int(port or 1883))
    except (OSError, ValueError, httpx.HTTPError) as error:
        sys.exit(f"error: cannot use the server {options.url} or the broker {options.broker}: {error}")
    broker.loop_forever()


if __name__ == "__main__":
    main()
