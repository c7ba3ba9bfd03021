"""make check-guests"""

from guest import MACHINES, Guest

for arch in MACHINES:
    Guest(arch).prepare()
    assert Guest(arch).run("sprof -- sleep 0.1", 300) == 0
