"""Intercepts moderngl's compiles and draws, and collects the driver's debug messages."""

import ctypes
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import moderngl

from .mesa import Driver

_DEBUG_OUTPUT, _DEBUG_OUTPUT_SYNCHRONOUS, _DONT_CARE = 0x92E0, 0x8242, 0x1100
_DEBUG_TYPE_ERROR = 0x824C
_Listener = ctypes.CFUNCTYPE(
    None, *[ctypes.c_uint] * 4, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p
)


@dataclass(eq=False)
class Shader:
    """One program's source, and its compile cost, in every variant that was drawn."""

    source: str
    seconds: float = 0.0
    #: A spill count for each stage and variant that the compiler reported on.
    spills: list[int] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


@dataclass
class Usage:
    shaders: set[Shader] = field(default_factory=set)
    draw_count: int = 0


class _DrawProxy:
    """A proxy for the C object behind a vertex array or a compute shader."""

    def __init__(self, inner: object, method: str, draw: Callable) -> None:
        self._inner = inner
        setattr(self, method, draw)

    def __getattr__(self, name: str) -> object:
        return getattr(self._inner, name)


class Spy:
    """Patches moderngl for the rest of the process."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._shaders: dict[str, Shader] = {}
        self._usage: Usage | None = None
        self._messages: list[tuple[int, str]] = []
        self._gl = ctypes.CDLL("libGL.so.1")
        self._listener = _Listener(self._receive_message)
        context = moderngl.Context
        context.program = self._wrap_compiler(context.program)
        context.compute_shader = self._wrap_compiler(context.compute_shader)
        vertex_array = context.vertex_array

        def counted_vertex_array(*arguments, **options):
            array = vertex_array(*arguments, **options)
            self._count_draws(array, "render", array.program.extra)
            return array

        context.vertex_array = counted_vertex_array

    @contextmanager
    def record_usage(self) -> Iterator[Usage]:
        """Outside this block a draw costs only one more Python call, so it can be timed."""
        self._usage = Usage()
        try:
            yield self._usage
        finally:
            self._usage = None

    def _wrap_compiler(self, method: Callable) -> Callable:
        def compile_watched(context, *sources, **options):
            self._enable_debug_output(context)
            source = "\n".join(
                text for text in (*sources, *options.values()) if isinstance(text, str)
            )
            is_new = source not in self._shaders
            shader = self._shaders.setdefault(source, Shader(source))
            before = shader.seconds
            program = self._profile_call(shader, partial(method, context, *sources, **options))
            if not is_new:  # the engine evicted it from its cache
                shader.seconds = before
            program.extra = shader
            if isinstance(program, moderngl.ComputeShader):
                self._count_draws(program, "run", shader)
            return program

        return compile_watched

    def _count_draws(self, owner, method: str, shader: Shader) -> None:
        draw = getattr(owner.mglo, method)

        def counted(*arguments):
            if self._usage is None:
                return draw(*arguments)
            self._usage.draw_count += 1
            return self._profile_call(shader, partial(draw, *arguments))

        owner.mglo = _DrawProxy(owner.mglo, method, counted)

    def _profile_call(self, shader: Shader, call: Callable):
        """Drivers compile when a program links, and again when a draw needs a new variant."""
        if self._usage:
            self._usage.shaders.add(shader)
        self._messages.clear()
        start = time.process_time()
        try:
            return call()
        finally:
            if self._messages or not shader.seconds:
                shader.seconds += time.process_time() - start
            for message_type, text in self._messages:
                shader.spills += map(int, re.findall(self._driver.spills, text))
                if message_type == _DEBUG_TYPE_ERROR:
                    shader.errors.append(text)

    def _enable_debug_output(self, context: moderngl.Context) -> None:
        renderer = context.info["GL_RENDERER"]
        if self._driver.renderer not in renderer:
            raise SystemExit(f"Mesa did not load the driver: GL_RENDERER is {renderer}")
        self._gl.glEnable(_DEBUG_OUTPUT)
        self._gl.glEnable(_DEBUG_OUTPUT_SYNCHRONOUS)
        self._gl.glDebugMessageControl(*[_DONT_CARE] * 3, 0, None, True)
        self._gl.glDebugMessageCallback(self._listener, None)

    def _receive_message(self, _source, message_type, _id, _severity, _length, text, _user) -> None:
        self._messages.append((message_type, text.decode(errors="replace")))
