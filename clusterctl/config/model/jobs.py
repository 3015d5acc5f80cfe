"""The `jobs` section. Only the `job` commands import this module."""

from typing import Annotated, Any, Literal

from msgspec import field

from clusterctl import duration
from clusterctl.config.model.fields import (
    NO_EFFECT,
    VERBATIM,
    AtLeastOne,
    RoleName,
    Section,
    Text,
    matching,
    rule,
)

_NUMBER = r"([0-9]{1,12}(\.[0-9]{1,9})?|\.[0-9]{1,9})"
_NOT_ZERO = r"(?=.*[1-9])"
_SIZE = rf"{_NOT_ZERO}{_NUMBER} ?[KMGTkmgt]i?[Bb]?"
_CLOCK = r"([0-9]{1,4}-)?[0-9]{1,6}:[0-5][0-9]:[0-5][0-9]"
VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"

UNION = rule(x_merge="union")
BY_NAME = rule(x_merge="by-name")

SchedulerName = Literal["auto", "local", "slurm", "sge", "pbs", "kubernetes"]
Mode = Literal["pod", "job"]
PullPolicy = Literal["Always", "IfNotPresent", "Never"]

# What goes into a directive line is limited to characters that no scheduler reads as syntax.
Word = Annotated[str, matching(r"[A-Za-z0-9_][A-Za-z0-9_./-]*", "a name without spaces")]
JobName = Annotated[
    str,
    matching(
        r"[A-Za-z][A-Za-z0-9_.+-]{0,127}", "a letter, then letters, digits and any of _ . + -"
    ),
]
Queue = Annotated[
    Text, matching(r"([A-Za-z0-9_*@][A-Za-z0-9_.,@*-]*)?", "a queue name, or several with commas")
]
OutputFile = Annotated[
    str,
    matching(
        r"([^\x00-\x1f\x7f\"'\\$%:,#~]|%[NJ])*",
        "a file name without quotes or any of \\ $ : , # ~, in which % starts %N or %J",
    ),
]
Count = Annotated[
    int | float | str,
    matching(_NOT_ZERO + _NUMBER, "a number above zero, such as 4"),
    rule(exclusiveMinimum=0),
]
Size = Annotated[str, matching(_SIZE, "a size with a unit, such as 512M or 4G")]
# To docker a bare number is bytes. One too small for any container was meant as megabytes.
DockerSize = Annotated[
    Text,
    matching(
        rf"{_SIZE}|[1-9][0-9]{{0,17}}[Bb]|[1-9][0-9]{{6,17}}",
        "a size with a unit, such as 512m or 2g",
    ),
]
Time = Annotated[
    str,
    matching(
        f"{_NOT_ZERO}({_CLOCK}|{duration.PATTERN[1:-1]})",
        "a time such as 1:30:00, 2-00:00:00 or 90m",
    ),
]
Shell = Annotated[
    str,
    matching(
        r"/[A-Za-z0-9_./+-]+(?<!csh)(?<!fish)", "the path of a POSIX shell, such as /bin/bash"
    ),
]
Namespace = Annotated[
    Text,
    matching(
        r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "a namespace: lower-case letters, digits and -"
    ),
]
Line = Annotated[Text, matching(r"[^\x00-\x1f\x7f]+", "one line of text")]
Lines = Annotated[tuple[Line, ...], UNION]
Options = Annotated[tuple[Line, ...], rule(x_merge="options"), VERBATIM]
Environment = Annotated[dict[str, Text], VERBATIM]
VariableNames = Annotated[
    tuple[Annotated[str, matching(f"-|{VARIABLE}", "a variable name")], ...], UNION
]
Passthrough = Annotated[dict[str, Any], BY_NAME]


class Resource(Section, frozen=True):
    name: Word
    """What the scheduler calls it."""
    value: Annotated[
        bool | int | float | str, matching(r"[A-Za-z0-9_.:@*/+|&!()-]+", "a value without spaces")
    ]
    """How much of it."""


Resources = Annotated[
    tuple[Annotated[Resource | str, matching("-", 'a name and a value, or "-" to reset')], ...],
    UNION,
]


class JobSettings(Section, frozen=True):
    scheduler: SchedulerName | None = None
    """Where the job runs. `auto` looks for the clients."""
    name: JobName | None = None
    """The job's name. Unset: the tool's."""
    cpu: Count | None = None
    """Processors on one node. Only Kubernetes takes fractions."""
    mem: Size | None = None
    """Memory. Units are powers of 1024."""
    time: Time | None = None
    """The time limit."""
    queue: Queue | None = None
    """The queue or partition. Empty: the scheduler's default."""
    priority: int | None = None
    """Higher runs sooner. Most schedulers let only their operators go above 0."""
    workdir: str | None = None
    """The directory that the job runs in."""
    shell: Shell | None = None
    """The POSIX shell that runs the job's script."""
    use_cwd: bool | None = None
    """Start from the current directory. Otherwise, and on a role's host, from the home."""
    inherit_env: bool | None = None
    """Pass on the environment of the host that submits."""
    stdout: OutputFile | None = None
    """The output file. %N is the job's name and %J its id. Unset: %N.%J.out."""
    stderr: OutputFile | None = None
    """The file for standard error. Empty is the same as unset."""
    modules: Lines = ()
    """Environment modules to load."""
    modules_path: Lines = ()
    """Directories for `module use`."""
    resources: Resources = ()
    """Further resources: `-l` for SGE and PBS, `--gres` for Slurm."""
    raw_args: Options = ()
    """Further options for whichever of sbatch and qsub submits the job."""
    sge_args: Options = ()
    """Further options for SGE alone."""
    slurm_args: Options = ()
    """Further options for Slurm alone."""
    pbs_args: Options = ()
    """Further options for PBS alone."""
    env_vars: Environment = field(default_factory=dict)
    """Variables to set. `$VAR` and `${VAR}` are expanded when the job is made."""
    env_prepend: Environment = field(default_factory=dict)
    """What to put in front of variables such as PATH."""
    env_append: Environment = field(default_factory=dict)
    """What to put at the end of variables such as PATH."""
    image: Line | None = None
    """The container image, for Kubernetes."""


class JobDefaults(JobSettings, frozen=True):
    scheduler: SchedulerName = "auto"
    shell: Shell = "/bin/bash"
    use_cwd: bool = True
    inherit_env: bool = True


class Tool(JobSettings, frozen=True):
    options: dict[str, JobSettings] = field(default_factory=dict)
    """Settings for commands that hold these arguments. The first key that matches applies."""


class ScriptSettings(Section, frozen=True):
    merge_output: bool | None = None
    """Send standard error to the output file unless `stderr` is set. Unset: when `stdout` is."""
    purge_modules: bool = False
    """Run `module purge` first."""
    silent_modules: bool = False
    """Hide what `module` prints."""
    module_init_script: str = ""
    """The file that defines `module`. Unset: the usual places are tried."""
    unset_vars: VariableNames = ()
    """Variables to remove from the job's environment."""


class Sge(ScriptSettings, frozen=True):
    parallel_environment: Annotated[
        str, matching(r"[A-Za-z0-9_*][A-Za-z0-9_.*-]*", "a name without spaces")
    ] = "smp"
    """The `-pe` that `cpu` asks slots of."""
    memory_resource: Word = "mem_free"
    """The resource that `mem` asks for."""
    time_resource: Word = "h_rt"
    """The resource that `time` asks for."""
    expand_makeflags: bool = False
    """Replace `$NSLOTS` in MAKEFLAGS with the number of slots that the job got."""


class Pbs(ScriptSettings, frozen=True):
    chunk_resources: Lines = ("ngpus",)
    """The `resources` that belong to a host, and so go into the `select` statement."""


class ContainerDefaults(Section, frozen=True):
    """Laid over `jobs.defaults` for a Kubernetes job."""

    cpus: Count | None = None
    """The request and the limit, such as 0.5."""
    memory: DockerSize | None = None
    """The request and the limit, in docker's units."""
    image_pull_policy: PullPolicy | None = None
    """When the image is pulled."""
    workdir: str | None = None
    """The directory in the container."""
    env: Environment = field(default_factory=dict)
    """Variables to set. `${VAR}` is expanded when the job is made, and `$VAR` is left alone."""


class Kubernetes(Section, frozen=True):
    namespace: Namespace | None = None
    """Unset: that of kubectl's context."""
    mode: Mode = "pod"
    """Whether to make a Pod or a Job."""
    cleanup: bool = True
    """Delete it when `job run` ends. False is the same as `--keep`."""
    timeout: AtLeastOne = 300
    """How many seconds `job run` waits for the container to start."""
    quiet: bool = False
    """Print no notes about the job's progress."""
    allow_host_path_mounts: bool = False
    """Let `--volume` mount a directory of the node."""
    split_streams: Annotated[bool, NO_EFFECT] | None = None
    """Has no effect: Kubernetes joins a container's two streams."""
    defaults: ContainerDefaults = field(default_factory=ContainerDefaults)
    volumes: dict[str, Passthrough] = field(default_factory=dict)
    """Volume sources by name, for `--volume NAME:PATH`."""
    kubernetes: Passthrough = field(default_factory=dict)
    """A Pod's `metadata` and `spec`, merged into the manifest in either mode. Not checked."""
    job: Passthrough = field(default_factory=dict)
    """A Job's `metadata` and `spec`, merged into the manifest in job mode. Not checked."""


class Schedulers(Section, frozen=True):
    local: ScriptSettings = ScriptSettings()
    slurm: ScriptSettings = ScriptSettings()
    sge: Sge = Sge()
    pbs: Pbs = Pbs()
    kubernetes: Kubernetes = field(default_factory=Kubernetes)


class Jobs(Section, frozen=True):
    """How the `job` commands run a command through a scheduler."""

    role: RoleName | None = None
    """The role whose host runs the scheduler's clients. Unset or empty: this machine."""
    defaults: JobDefaults = field(default_factory=JobDefaults)
    """What every job starts from."""
    tools: dict[str, Tool] = field(default_factory=dict)
    """Settings by the name of the program that the command starts with."""
    types: dict[str, JobSettings] = field(default_factory=dict)
    """Settings that `--type` selects instead of a tool's."""
    schedulers: Schedulers = field(default_factory=Schedulers)
