"""The part of a device that buffers and programs use: context ownership and object lifetimes."""

import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Self

import moderngl

from .. import forks
from ..errors import ContextError
from . import binding, compute_bindings, headless
from .commands import Command
from .functions import Functions
from .profile import select_profile

#: Enabled during a draw of points. All other draws need them disabled.
POINT_FLAGS = moderngl.BLEND | moderngl.PROGRAM_POINT_SIZE


class BaseDevice(ABC):
    """All GL calls happen inside `with device.make_current():`. The scope is a reentrant lock."""

    def __init__(self, context: moderngl.Context | None = None) -> None:
        self._lock = threading.RLock()
        self._outermost_scope: Any = None
        # Threads where a scope bound the context. After an interrupt, the next scope releases it.
        self._binding_threads: set[int] = set()
        self._process_id = os.getpid()
        self._garbage: deque[Any] = deque()
        self._idle_framebuffer: moderngl.Framebuffer | None = None
        self.is_borrowed = context is not None
        #: The executor's state: see `Replay`.
        self.last_replay: weakref.ref[Any] | None = None
        self.queued_work = 0
        self.has_unverified_commands = False
        #: The commands submitted so far, while `Device.record` runs.
        self._recorded_commands: list[Command] | None = None
        self._restore_compute_bindings: Callable[[], None] | None = None
        if context:
            _reject_released(context)

        previous = binding.get_current()
        with ExitStack() as cleanup:
            if previous:
                previous.release()
                cleanup.callback(previous.bind)
            self.context = context or headless.open_context()
            with self.context:
                # moderngl cannot enter a context that it did not open: that one was current.
                own_binding = binding.get_current() or previous
        if own_binding is None:
            raise ContextError("context must be current on this thread when it is first used")
        self._binding = own_binding

        with self.make_current():
            self.functions = Functions(self.context)
            info = self.context.info
            self.renderer: str = info["GL_RENDERER"]
            self.is_software = headless.is_software(self.context)
            # Viewports are twice the target's size: see shaders/passes/cover.vert.
            size = min(info["GL_MAX_TEXTURE_SIZE"], min(info["GL_MAX_VIEWPORT_DIMS"]) // 2)
            max_texture_size = 1 << (size.bit_length() - 1)
            version_code = self.context.version_code
            self.profile = select_profile(self.is_software, version_code, max_texture_size)

    @abstractmethod
    def submit(self, command: Command) -> None:
        """Runs the command, or appends it to the recording in progress."""

    @abstractmethod
    def verify_execution(self) -> None:
        """Raises ContextError if the driver skipped a command. Call it before reading results."""

    def make_current(self) -> AbstractContextManager[Self]:
        """Makes the context current, and afterwards restores the thread's previous context."""
        if os.getpid() != self._process_id:
            raise ContextError(forks.ADVICE)
        return self._enter_scope()

    def release_after(self, owner: object, resources: Iterable[Any]) -> None:
        """Releases `resources` after `owner` is collected, when the context is next current."""
        weakref.finalize(owner, self._garbage.extend, resources).atexit = False

    def free_garbage(self) -> None:
        if self._garbage and self._idle_framebuffer:
            self._idle_framebuffer.use()  # moderngl would keep rebinding a deleted framebuffer
            while self._garbage:
                release_resource(self._garbage.popleft())

    def check_error(self, action: str) -> None:
        error = self.context.error
        if error != "GL_NO_ERROR":
            raise ContextError(f"{self.renderer} reported {error} while {action}")

    def save_compute_bindings(self) -> None:
        """In a borrowed context, call it before binding a storage buffer or an image."""
        if not self._restore_compute_bindings:
            self._restore_compute_bindings = compute_bindings.save_compute_bindings(self.functions)

    def _release_compute_bindings(self) -> None:
        restore, self._restore_compute_bindings = self._restore_compute_bindings, None
        if restore:
            restore()

    @contextmanager
    def _enter_scope(self) -> Iterator[Self]:
        with self._lock:
            # An interrupt could leave a flag set, but a generator that it ended has no frame.
            outermost = self._outermost_scope and self._outermost_scope()
            if outermost and outermost.gi_frame:
                yield self
            else:
                scope = self._enter_outermost_scope()
                self._outermost_scope = weakref.ref(scope)
                yield from scope

    def _enter_outermost_scope(self) -> Generator[Self]:
        with ExitStack() as cleanup:
            self._recorded_commands = None
            self._acquire_context(cleanup)
            yield self
            self.check_error("drawing")

    def _acquire_context(self, cleanup: ExitStack) -> None:
        context = self.context
        _reject_released(context)
        previous, thread = binding.get_current(), threading.get_ident()
        if previous != self._binding:
            if previous:
                previous.release()
                cleanup.callback(previous.bind)
            self._binding_threads.add(thread)
            if not self._binding.bind():
                self._binding_threads.discard(thread)
                raise ContextError(
                    "The OpenGL context is current on another thread: use the model from there"
                )
        if thread in self._binding_threads:
            cleanup.callback(self._release_context)
        if self._idle_framebuffer is None:
            self.placeholder_texture = context.texture((1, 1), 4, dtype="f4")
            self._idle_framebuffer = context.framebuffer([self.placeholder_texture])
        if self.is_borrowed:
            # A moderngl scope disables blending and culling, and restores them and the framebuffer.
            scope: Any = context.scope(self._idle_framebuffer, moderngl.NOTHING)
            cleanup.callback(release_resource, scope)
            cleanup.callback(setattr, context, "fbo", context.fbo)
            cleanup.enter_context(scope)
            cleanup.callback(setattr, context, "wireframe", context.wireframe)
            context.wireframe = False
            context.clear_errors()
            self._restore_compute_bindings = None
            cleanup.callback(self._release_compute_bindings)
            self.last_replay = None  # the caller may have rebound any texture unit
        else:
            context.disable(POINT_FLAGS)  # an interrupt may have left them enabled
        self.free_garbage()

    def _release_context(self) -> None:
        self._binding.release()
        self._binding_threads.discard(threading.get_ident())


def release_resource(resource: Any) -> None:
    resource.release()
    del resource.ctx  # or moderngl would queue it for the caller's `context.gc()`, which then fails


def _reject_released(context: moderngl.Context) -> None:
    if isinstance(context.mglo, moderngl.InvalidObject):
        raise ContextError("The moderngl context that this model was given has been released")
