/* Finds a function's bounds in the unwinding table, which stripping keeps, and hashes its code. */
#include "prober/host/code_digest.h"

#include "model/hash.h"

#include <capstone.h>

/* A constant this large may be an address, in a program that is not position independent. */
enum { LEAST_ADDRESS = 1 << 16 };

/* Narrows the bounds, which are at first those of all the code. */
static bool find_function(Elf *elf, guint64 address, guint64 *start, guint64 *end)
{
    const UnwindIndex index = elf_unwind_index(elf);
    bool found = false;
    for (guint row = 0; row < index.count; row++) {
        const guint64 begins = unwind_row(&index, row).start;
        if (begins > address) {
            *end = MIN(*end, begins);
            break;
        }
        found = begins >= *start;
        *start = MAX(*start, begins);
    }
    return found;
}

static guint64 mix_instruction(guint64 hash, csh decoder, const cs_insn *instruction)
{
    hash = hash_mix(hash, hash_text(0, instruction->mnemonic));
    const bool branches = cs_insn_group(decoder, instruction, CS_GRP_JUMP) ||
                          cs_insn_group(decoder, instruction, CS_GRP_CALL);
    for (guint index = 0; index < instruction->detail->x86.op_count && !branches; index++) {
        const cs_x86_op *operand = &instruction->detail->x86.operands[index];
        const bool field = operand->type == X86_OP_MEM && operand->mem.base != X86_REG_RIP;
        const gint64 constant = operand->type == X86_OP_IMM ? operand->imm
                                : field                     ? operand->mem.disp
                                                            : 0;
        hash = hash_mix(hash, constant < LEAST_ADDRESS ? (guint64)constant : 0);
    }
    return hash;
}

guint32 code_digest(Elf *elf, guint64 address)
{
    GElf_Ehdr header;
    guint64 text_start = 0;
    const Elf_Data *text = elf_find_section(elf, ".text", &text_start);
    if (!text || !gelf_getehdr(elf, &header) || header.e_machine != EM_X86_64 ||
        address - text_start >= text->d_size)
        return 0;
    guint64 start = text_start;
    guint64 end = text_start + text->d_size;
    csh decoder = 0;
    if (!find_function(elf, address, &start, &end) ||
        cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
        return 0;
    cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *instruction = cs_malloc(decoder);
    const guint8 *code = (const guint8 *)text->d_buf + (start - text_start);
    size_t left = end - start;
    guint64 hash = 0;
    for (uint64_t at = start; cs_disasm_iter(decoder, &code, &left, &at, instruction);) {
        /* Padding depends on where the function lies. */
        if (instruction->id != X86_INS_NOP && instruction->id != X86_INS_INT3)
            hash = mix_instruction(hash, decoder, instruction);
    }
    cs_free(instruction, 1);
    cs_close(&decoder);
    return (guint32)hash;
}
