_target_: ???  # your function, as MODULE.FUNCTION or FILE.py:FUNCTION
