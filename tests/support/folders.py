"""Skills as files."""

import io
import zipfile

from layers.procedural.content import SkillContent

REFUND = SkillContent(
    name="Refund an order",
    trigger="The user asks for a refund.",
    steps=[
        {"tool": "get_order", "arguments": {"order_id": "{order_id}"}},
        {"tool": "check_policy", "note": "Stop if it is too late."},
        {
            "tool": "refund_payment",
            "arguments": {"payment_id": "{payment_id}", "notify": True},
            "sources": {"payment_id": {"origin": "step", "step": 1, "field": "id"}},
        },
    ],
    parameters={"required": ["order_id"]},
    cautions=["A pending payment cannot be refunded."],
    instructions="Say when the money will arrive.",
)
CHINESE = SkillContent(
    name="办理退款",
    trigger="用户要求退款。",
    steps=[
        {"tool": "查订单", "arguments": {"订单号": "{订单号}"}, "note": "先核对身份。"},
        {"tool": "退款", "arguments": {"金额": "{金额}"}, "sources": {"金额": {"origin": "step", "step": 1}}},
    ],
    cautions=["未到账的款项不能退。"],
    instructions="告诉用户何时到账。",
)


def foreign(name="pdf-forms", description="Fills in PDF forms.", body="Read the form first.", more=""):
    """As another author would write it."""
    return f"---\nname: {name}\ndescription: {description}\n{more}---\n\n{body}\n"


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()
