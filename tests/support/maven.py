"""Jars for the tests, resolved by Maven once and kept under .cache/."""

import fcntl
import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache"
COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>streamreject</groupId><artifactId>test-jars</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""
DEPENDENCY = (
    "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"
)


def missing_tools() -> str | None:
    """What to install before jars can be resolved and run, if anything."""
    if shutil.which("java") and shutil.which("mvn"):
        return None
    return "Java 17 or newer and Maven are needed: apt install default-jdk-headless maven"


def resolve_jars(name: str, coordinates: list[str]) -> Path:
    """The folder that holds each `group:artifact:version` with its runtime dependencies."""
    pom = POM.format("".join(DEPENDENCY.format(*each.split(":")) for each in coordinates))
    folder = CACHE / f"{name}-{hashlib.sha256(pom.encode()).hexdigest()[:8]}"
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "maven.lock").open("w") as lock, tempfile.TemporaryDirectory(dir=CACHE) as draft:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two Mavens at once can damage their shared repository
        if not folder.is_dir():
            Path(draft, "pom.xml").write_text(pom)
            options = ["-DincludeScope=runtime", f"-DoutputDirectory={draft}/jars"]
            subprocess.run(["mvn", "-q", "-B", COPY_GOAL, *options], cwd=draft, check=True)
            Path(draft, "jars").rename(folder)
    return folder
