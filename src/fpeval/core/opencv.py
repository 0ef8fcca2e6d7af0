"""OpenCV, which on a server often lacks the libraries of a desktop."""

from fpeval.core.errors import InputError


def require_opencv() -> None:
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"OpenCV cannot be loaded ({error}). On a server, run `apt install libgl1 "
            "libglib2.0-0`, or replace opencv-python with opencv-python-headless."
        ) from None
