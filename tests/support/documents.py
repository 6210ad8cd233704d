"""Office files and PDFs that hold a given text."""

import io


def document(suffix, text):
    """Each library is loaded only here, or every worker would pay for it."""
    file = io.BytesIO()
    if suffix == "docx":
        import docx

        (made := docx.Document()).add_paragraph(text)
    elif suffix == "xlsx":
        import openpyxl

        (made := openpyxl.Workbook()).active["B2"] = text
    elif suffix == "pptx":
        import pptx

        made = pptx.Presentation()
        made.slides.add_slide(made.slide_layouts[0]).shapes.title.text = text
    else:
        stream = f"BT /F1 9 Tf ({text}) Tj ET"
        font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
        objects = [
            "<</Type/Catalog/Pages 2 0 R>>",
            "<</Type/Pages/Kids[3 0 R]/Count 1>>",
            f"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources{font}>>",
            f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        ]
        body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
        return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\nstartxref\n0\n%%EOF".encode()
    made.save(file)
    return file.getvalue()
