"""Which libraries are known, and which of their parts leave memory.

A function is allowed if it is in a known library and nothing here says otherwise. A method of a
value whose class is not certain is allowed if its name is in methods.txt, on the same terms.
"""

import re
from functools import cache, lru_cache
from importlib.resources import files

from cave_magic.runtime.effects.values import Kind
from cave_magic.steps import OutsideKind


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _table(**groups: str) -> dict[str, OutsideKind]:
    kinds: tuple[OutsideKind, ...] = (
        "files",
        "network",
        "shell",
        "install",
        "database",
        "dynamic code",
        "process",
    )
    return {name: kind for kind in kinds for name in groups.get(kind.split()[0], "").split()}


PLOTTING = words("matplotlib mpl_toolkits seaborn plotly altair")
DATA_LIBRARIES = PLOTTING | words("pandas polars numpy scipy sklearn statsmodels pyarrow")
_KNOWN = DATA_LIBRARIES | words(
    """__future__ abc array base64 binascii bisect builtins calendar cmath collections colorsys
    contextlib copy csv dataclasses datetime dateutil decimal difflib enum fnmatch fractions
    functools hashlib heapq html io itertools json keyword math numbers operator pathlib pprint
    pytz random re secrets statistics string struct tabulate textwrap time types typing
    unicodedata uuid warnings zlib zoneinfo"""
)
# Parts of other modules that stay in memory.
_HARMLESS = words(
    """os.path os.path.join os.path.basename os.path.dirname os.path.split os.path.splitext
    os.path.normpath os.sep os.linesep os.fspath urllib.parse.* sys sys.getsizeof sys.maxsize
    sys.version sys.version_info sys.float_info sys.platform sys.stdout sys.stderr
    sys.stdout.write sys.stdout.flush sys.stderr.write sys.exit asyncio asyncio.sleep
    asyncio.gather urllib.parse IPython.display IPython.display.display IPython.display.Math
    IPython.display.Latex IPython.display.Markdown IPython.display.clear_output
    pandas.io.formats.style pandas.io.formats.style.Styler pandas.io.json.json_normalize
    pandas.io.json._normalize.json_normalize sklearn.datasets.load_iris sklearn.datasets.load_wine
    sklearn.datasets.load_digits sklearn.datasets.load_diabetes
    sklearn.datasets.load_breast_cancer sklearn.datasets.load_linnerud json.load json.dump
    matplotlib.font_manager matplotlib.font_manager.FontProperties cave_magic cave_magic.calls
    cave_magic.recall cave_magic.activate_skill cave_magic.skill_file traceback
    traceback.print_exc traceback.format_exc"""
)
_PUBLIC_MODULES = {
    "posix": "os",
    "nt": "os",
    "posixpath": "os.path",
    "ntpath": "os.path",
    "genericpath": "os.path",
    "_sitebuiltins": "builtins",
    "_frozen_importlib": "importlib",
    "_thread": "threading",
}
_PUBLIC_NAMES = {
    "IPython.core.display_functions": "IPython.display",
    "IPython.core.display": "IPython.display",
    "sklearn.datasets._base": "sklearn.datasets",
    "cave_magic.calls": "cave_magic",
}

# The longest prefix of a dotted name decides.
_OUTSIDE = _table(
    files="""os shutil glob tempfile fileinput filecmp gzip bz2 lzma zipfile tarfile pickle shelve
    compression marshal mmap dbm joblib dill cloudpickle fsspec openpyxl xlsxwriter h5py tables zarr
    logging linecache codecs.open builtins.open io.open io.open_code io.FileIO io.TextIOWrapper
    io.BufferedReader io.BufferedWriter io.BufferedRandom pathlib.Path.cwd pathlib.Path.home
    pandas.io polars.io numpy.lib.format numpy.lib.npyio numpy.lib._datasource scipy.io
    statsmodels.iolib.smpickle statsmodels.iolib.foreign matplotlib.backends
    matplotlib.font_manager matplotlib.ft2font matplotlib.dviread matplotlib.cbook
    pyarrow.parquet pyarrow.csv pyarrow.json pyarrow.feather pyarrow.orc pyarrow.dataset
    pyarrow._dataset pyarrow._dataset_parquet pyarrow._fs pyarrow._parquet pyarrow._csv
    numpy.testing.tempdir numpy.testing.temppath pyarrow.fs pyarrow.ipc
    plotly.io plotly.offline PIL.Image.open dateutil.zoneinfo
    dateutil.tz.tzfile dateutil.tz.tzical base64.main json.tool""",
    network="""socket ssl http urllib urllib3 requests httpx aiohttp ftplib smtplib imaplib poplib
    telnetlib xmlrpc socketserver webbrowser paramiko boto3 botocore s3fs gcsfs websockets
    huggingface_hub yfinance pandas_datareader openai anthropic scipy.datasets
    statsmodels.datasets statsmodels.api.datasets seaborn.load_dataset seaborn.utils.load_dataset
    pyarrow.flight polars.catalog altair.datasets asyncio.open_connection asyncio.start_server""",
    shell="""subprocess pty pexpect os.system os.popen os.startfile os.posix_spawn os.execv os.execl
    os.execvp os.execlp os.spawnl os.spawnv asyncio.create_subprocess_shell
    asyncio.create_subprocess_exec asyncio.subprocess numpy.f2py numpy.distutils
    matplotlib.texmanager matplotlib.testing matplotlib.sphinxext""",
    install="pip ensurepip venv setuptools micropip piplite",
    database="""sqlite3 duckdb sqlalchemy psycopg psycopg2 pymysql pyodbc pymongo redis snowflake
    adbc_driver_manager ibis pyspark polars.sql polars.SQLContext cave_magic.remember
    cave_magic.relate cave_magic.forget""",
    dynamic="""builtins.eval builtins.exec builtins.compile builtins.__import__ builtins.globals
    builtins.locals builtins.vars builtins.breakpoint builtins.help builtins.get_ipython __main__
    importlib runpy code codeop pdb timeit cProfile pydoc pkgutil inspect gc ctypes cffi numexpr
    patsy sys.modules sys._getframe sys._current_frames sys.last_traceback sys.exc_info
    traceback.walk_stack IPython.get_ipython IPython.core.getipython IPython.core.interactiveshell
    IPython.terminal ipykernel types.FunctionType types.LambdaType types.CodeType
    numpy.testing.runstring numpy.testing.rundocs numpy.testing.measure numpy.testing.extbuild
    pandas.core.computation.expr
    pandas.core.computation.scope pandas.compat.pickle_compat sklearn.externals
    annotationlib profiling typing.annotationlib typing.evaluate_forward_ref typing.ForwardRef
    typing.get_type_hints numpy.ctypeslib polars.plugins cave_magic pickle.loads""",
    process="""sys signal threading multiprocessing concurrent atexit resource getpass os.environ
    os.environb os.getenv os.putenv os.unsetenv os.chdir os.kill os.killpg os.fork os._exit
    os.abort os._Environ contextlib.chdir builtins.input time.clock_settime""",
)

# The last part of a name: of a function in a data library, or of any method.
_OUTSIDE_NAMES = _table(
    files="""to_excel to_feather to_hdf to_orc to_parquet to_pickle to_stata to_iceberg ExcelFile
    ExcelWriter HDFStore save savez savez_compressed savetxt savefig savemat save_npz imsave
    imread load loadtxt load_npz genfromtxt fromfile fromregex tofile dump memmap open_memmap
    DataSource NpzFile open open_file_cm to_filehandle print_figure rc_file rc_params_from_file
    rc_params get_sample_data addfont math_to_image get_data_home clear_data_home get_cachedir
    get_configdir dump_svmlight_file tarfile_extractall check_memory memory_map create_memory_map
    OSFile MemoryMappedFile input_stream output_stream PartitionBy delete_iceberg save_to_file
    from_custom_template unlink rmdir mkdir touch chmod lchmod symlink_to hardlink_to iterdir glob
    copy_into move_into
    rglob extractall show_graph deserialize to_image grab_frame saving to_disk thumbnail csv2st
    RecordBatchFileReader RecordBatchFileWriter RecordBatchStreamReader RecordBatchStreamWriter
    create_library_symlinks parse_lutkepohl_data CompressedInputStream CompressedOutputStream""",
    network="""get_dataset_names get_rdataset webuse urlopen remote serve open_editor dogplot webdoc
    download_tzdata_on_windows find_free_port""",
    shell="""to_html5_video to_jshtml test PytestTester display_dot_graph run_spec
    x13_arima_analysis x13_arima_select_order run_subprocess""",
    database="""to_sql read_sql read_sql_query read_sql_table read_database read_database_uri
    scan_database write_database to_gbq read_gbq execute executemany executescript commit rollback
    cursor""",
    dynamic="register_plugin_function",
    process="""to_clipboard read_clipboard write_clipboard show_versions ginput
    waitforbuttonpress""",
)
_OUTSIDE_PREFIX = re.compile(
    r"(read|scan|write|sink|load|save)_|print_(png|pdf|svgz?|e?ps|jpe?g|tiff?|raw|rgba|webp|pgf)$"
)
RETURNS_TEXT = words(
    """to_csv to_json to_html to_latex to_markdown to_string to_xml to_typst write_csv write_json
    write_ndjson serialize"""
)
"""Writers that return their text when they are given no target."""
TARGET_KEYWORDS = (
    *("path", "path_or_buf", "path_or_buffer", "buf", "file", "fname", "excel_writer", "source"),
    "filepath_or_buffer",
)
FILE_KEYWORDS = words("buf file out_file output_path memory fname filename")
"""Keywords that turn a call that stays in memory into one that uses a file."""
PURE_PATH_METHODS = words(
    """joinpath with_name with_suffix with_stem as_posix as_uri is_absolute is_relative_to
    relative_to match full_match"""
)
GLOBAL_SETTINGS = words(
    """set_option reset_option set_config seterr seterrcall setbufsize switch_backend setcontext
    enable_string_cache disable_string_cache register_extension_type unregister_extension_type
    register_dataframe_accessor register_series_accessor register_index_accessor
    register_extension_dtype register_expr_namespace register_dataframe_namespace
    register_lazyframe_namespace register_series_namespace set_cpu_count set_memory_pool
    uninstall_repl_displayhook setfirstweekday tzset reset_tzpath enable"""
)
APPEARANCE = (*PLOTTING, "pandas.options.display", "numpy.random")
"""Settings under these names change only how things look, or which random numbers come next."""

MUTATORS = words(
    """append appendleft extend extendleft insert remove pop popleft popitem clear sort reverse
    update add discard setdefault subtract rotate move_to_end difference_update
    intersection_update symmetric_difference_update fill put itemset resize partition setfield
    setflags byteswap setdiag eliminate_zeros sum_duplicates sort_indices prune harden_mask
    soften_mask remove_data sparsify densify fromlist frombytes __setitem__ __delitem__
    __setattr__ __delattr__ __iadd__ __init__"""
)
FRAME_MUTATORS = words(
    """insert pop update isetitem extend append drop_in_place insert_column replace_column scatter
    __setitem__ __delitem__ __setattr__ __iadd__ __init__"""
)
CELL_MUTATORS = MUTATORS - words("insert pop update add subtract sort reverse partition")
"""What seems to be a frame, and is sent one of these, may have come out of a cell."""
ARRAY_MUTATORS = MUTATORS - words("add subtract")
CHANGES_FIRST_ARGUMENT = words(
    """shuffle put put_along_axis putmask place copyto fill_diagonal at heappush heappop heapify
    heapreplace heappushpop insort insort_left insort_right setitem delitem iadd isub imul itruediv
    ifloordiv imod ipow iand ior ixor iconcat ilshift irshift imatmul pack_into update_wrapper
    heappush_max heappop_max heapify_max heapreplace_max heappushpop_max
    assign_fields_by_name set_fill_value"""
)
VIEWS = words(
    """asarray asanyarray ascontiguousarray asfortranarray asarray_chkfinite asmatrix require view
    reshape ravel squeeze transpose swapaxes moveaxis rollaxis permute_dims matrix_transpose
    expand_dims atleast_1d atleast_2d atleast_3d broadcast_to broadcast_arrays diagonal diag flip
    fliplr flipud rot90 split array_split hsplit vsplit dsplit unstack real imag real_if_close
    frombuffer from_dlpack as_strided sliding_window_view nditer ndenumerate trim_zeros einsum
    masked_array MaskedArray ndarray getdata getmask getmaskarray getfield filled conj conjugate
    memoryview check_array check_X_y column_or_1d as_float_array to_numpy __array__ tocsr
    tocsc tocoo asformat csr_matrix csc_matrix coo_matrix csr_array csc_array coo_array diff polyder
    polyint matrix_power ix_ histogram_bin_edges"""
)
NUMPY_VIEWS = re.compile(
    r"numpy\.(ma\..*|(u?int|float|complex|bool|str|bytes|object|datetime|timedelta)(\d*|[_cp])"
    r"|u?(byte|short|long|longlong)|half|c?(single|double|longdouble))"
)
"""Masked arrays share their data, and a scalar type gives back an array that has that type."""
BUFFER_ATTRIBUTES = words("values array codes asi8 data base flat")
PARTS_OF_FRAME = words("loc iloc at iat index columns axes attrs flags")
COPYING_METHODS = words(
    """copy clone merge join groupby group_by resample rolling agg aggregate pivot pivot_table melt
    describe value_counts corr apply map sum mean median std count size isna notna isin cumsum
    nlargest nsmallest to_pandas"""
)
REDUCERS = words("max min sum item get pop squeeze first last agg aggregate asof apply")
"""On a Series these may return the object in a cell."""
MAKES_TABLE = words(
    "reset_index to_frame merge assign pivot pivot_table melt unstack groupby with_columns"
)
MAKES_CONTAINER = words(
    "tolist to_list to_dict to_dicts to_records items iterrows itertuples rows iter_rows row"
)
MAKES_NUMBER = words("mean median std var quantile count nunique")
TEAMMATE_METHODS = words("run inject retrieve")
TAKES_METHOD_NAMES = words("agg aggregate apply transform pivot_table crosstab")

FUNCTION_TYPES = words(
    """builtins.function builtins.builtin_function_or_method numpy.ufunc
    numpy._ArrayFunctionDispatcher"""
)
_KIND_OF_CLASS: dict[Kind, str] = {
    "number": "builtins.int builtins.float builtins.complex numpy.number numpy.bool",
    "scalar": """builtins.str builtins.bytes builtins.range builtins.slice builtins.ellipsis
    datetime.date datetime.time datetime.timedelta datetime.tzinfo decimal.Decimal re.Pattern
    fractions.Fraction uuid.UUID numpy.datetime64 numpy.timedelta64 numpy.dtype pandas.NAType
    pandas.Period pandas.Interval""",
    "table": "pandas.DataFrame pandas.DataFrameGroupBy polars.DataFrame",
    "frame": """pandas.Series pandas.Index pandas.SeriesGroupBy pandas.Resampler pandas.BaseWindow
    polars.Series""",
    "array": "numpy.ndarray pandas.ExtensionArray",
    "container": """builtins.list builtins.tuple builtins.dict builtins.set builtins.frozenset
    builtins.frozendict collections.deque""",
    "stateful": """numpy.Generator numpy.RandomState random.Random pandas.Styler plotly.BaseFigure
    hashlib.HASH""",
    "path": "pathlib.PurePath",
    "object": "cave_magic.Result",
}
KINDS = {name: kind for kind, names in _KIND_OF_CLASS.items() for name in names.split()}


@lru_cache(maxsize=4096)
def public(path: str) -> str:
    """The name that users know: `os.remove` for `posix.remove`."""
    first, dot, rest = path.partition(".")
    if first not in ("__main__", "__future__"):
        path = _PUBLIC_MODULES.get(first, first.removeprefix("_")) + dot + rest
    module, _, name = path.rpartition(".")
    return f"{_PUBLIC_NAMES[module]}.{name}" if module in _PUBLIC_NAMES else path


def _is_harmless(path: str) -> bool:
    return path in _HARMLESS or f"{path.rpartition('.')[0]}.*" in _HARMLESS


def is_known(path: str) -> bool:
    return path.partition(".")[0] in _KNOWN or _is_harmless(path)


def is_module_name(name: str) -> bool:
    """Libraries expose what they import, as in `seaborn.utils.os`."""
    return name in ("os", "sys", "subprocess", "shutil", "importlib", "inspect", "builtins")


@lru_cache(maxsize=4096)
def outside_kind(path: str) -> OutsideKind | None:
    """How the module or function at a dotted name leaves memory, if it is known to."""
    if _is_harmless(path):
        return None
    parts = path.split(".")
    if parts[0] in DATA_LIBRARIES:
        if parts[-1].startswith("fetch_"):
            return "network"
        if path not in _OUTSIDE and (kind := method_kind(parts[-1])):
            return kind
    prefixes = (".".join(parts[:end]) for end in range(len(parts), 0, -1))
    return next((_OUTSIDE[prefix] for prefix in prefixes if prefix in _OUTSIDE), None)


def method_kind(name: str) -> OutsideKind | None:
    if name in _OUTSIDE_NAMES:
        return _OUTSIDE_NAMES[name]
    return "files" if name in RETURNS_TEXT or _OUTSIDE_PREFIX.match(name) else None


@cache
def known_methods(listing: str = "methods") -> frozenset[str]:
    return words(files(__package__).joinpath(f"{listing}.txt").read_text("utf-8"))
