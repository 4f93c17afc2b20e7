"""Draw the README's figure, by running the README's example as far as that figure."""

import re
from pathlib import Path

readme, names = (Path(__file__).parents[2] / "README.md").read_text("utf-8"), {}
exec(re.findall(r"```python\n(.*?figure = .*?)\n", readme, re.DOTALL)[0], names)
names["figure"].savefig(Path(__file__).with_name("topics-over-time.png"), dpi=100)
