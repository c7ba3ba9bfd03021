"""The Spark recipe, which is too heavy for `make check`. `make check-spark` runs it."""

import pytest

from harness import TOOLS
from recipes import RECIPES, run_recipe, write_fleet

SPARK = TOOLS / "spark"


@pytest.mark.timeout(900)
def test_spark(tmp_path):
    assert (SPARK / "bin/spark-submit").exists(), "run tests/install-tools spark first"
    write_fleet(tmp_path)
    (tmp_path / "spark-defaults.conf").write_text("spark.ui.enabled false\n")
    heading = "The same in Spark"
    output = run_recipe(heading, tmp_path, SPARK / "bin", JAVA_HOME=str(SPARK / "lib/jvm"),
                        SPARK_CONF_DIR=str(tmp_path), SPARK_LOCAL_IP="127.0.0.1", TZ="Asia/Tokyo")
    assert output == RECIPES[heading]["text"]
