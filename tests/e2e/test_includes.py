"""scripts/check-includes, which keeps includes from leading upward."""

import pytest

from support import programs, user_files


def check(source, line, expect):
    user_files.write(source, f"#include <sys/stat.h>\n{line}\n".encode())
    return programs.run([programs.ROOT / "scripts" / "check-includes", source], expect).stdout


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("base/a.c", '"model/model.h"'),
        ("model/layers/a.c", '"pipeline/options.h"'),
        ("pipeline/a.h", '"model/model.h"'),
        ("pipeline/a.c", "<config/job.h>"),
        ("pipeline/a.c", '"base/../config/job.h"'),
        ("config/a.c", '"events/graph.h"'),
        ("events/a.c", '"config/job.h"'),
        ("session/a.c", '"daemon/control/status.h"'),
        ("daemon/a.c", '"trainctl/client.h"'),
        ("daemon/a.c", '"tests/support/fault.h"'),
        ("trainctl/a.c", '"daemon/trainer/run.h"'),
        ("unlisted/a.c", '"base/log.h"'),
    ],
)
def test_upward_and_sideways_are_refused(source, header):
    complaint = check(source, f"#include {header}", expect=1)
    assert complaint.startswith(f"{source}:2: ") and header[1:-1] in complaint


def test_downward_is_accepted():
    for header in ("trainctl/client.h", "daemon/control/status.h", "config/job.h", "base/log.h"):
        assert check("trainctl/commands/a.c", f'#include "{header}"', expect=0) == ""
