import json
import sys


def call_api(prompt, options, context):
    return {"output": f"{prompt} ships in {options['config']['days']} days"}


if __name__ == "__main__":
    print(f"  {sys.argv[1]}/{json.loads(sys.argv[3])['vars']['order'][0]}  ")
